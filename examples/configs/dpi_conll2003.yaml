# DPI's main setting (its Table 1). Add --data_dir, and --slices for CFNER's published slices.
method: prefix
model_name_or_path: google-t5/t5-base
recipe: paper
dataset: conll2003
protocol: fg-1-pg-1
output_dir: runs/dpi-conll2003
