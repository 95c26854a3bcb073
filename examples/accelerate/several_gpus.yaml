# Set num_processes to the number of GPUs. The batch size is per GPU.
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
gpu_ids: all
num_machines: 1
num_processes: 4
