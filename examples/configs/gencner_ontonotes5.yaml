# GenCNER's main setting (its Table IV). Add --data_dir. The paper reports the mean over --order 1 to 6.
method: pointer
model_name_or_path: facebook/bart-large
recipe: paper
dataset: ontonotes5
protocol: split-all
order: 1
output_dir: runs/gencner-ontonotes5
