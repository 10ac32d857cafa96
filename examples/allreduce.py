"""One rank of a gang: it adds up the ranks' numbers with PyTorch, for as many steps as its argument says."""

import sys
import time

import torch
import torch.distributed as dist

dist.init_process_group("gloo")  # by RANK, WORLD_SIZE, MASTER_ADDR and MASTER_PORT
for step in range(int(sys.argv[1])):
    total = torch.tensor([dist.get_rank() + 1])
    dist.all_reduce(total)
    print(f"step {step}: rank {dist.get_rank()} of {dist.get_world_size()} has {total.item()}", flush=True)
    time.sleep(0.1)
