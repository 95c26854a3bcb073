# Launch on every machine, adding its own --machine_rank and the first machine's address as --main_process_ip.
# num_processes counts the GPUs of all machines. All must see --output_dir on one shared file system.
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
gpu_ids: all
main_process_port: 29500
num_machines: 2
num_processes: 8
rdzv_backend: static
same_network: true
