# GenCNER's Table V. Add --data_dir. The paper reports grouped_macro_f1, as the mean over --order 1 to 4.
method: pointer
model_name_or_path: facebook/bart-large
recipe: paper
dataset: fewnerd
protocol: split-all
order: 1
output_dir: runs/gencner-fewnerd
