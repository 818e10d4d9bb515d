"""Stands for a trainer in a Slurm job, and saves all that it is fed.

slurm_trainer.py OUT HOW, where HOW says what its first run does some steps after its checkpoint:
`pause`, `fail`, `stop` early, `linger` once it has read everything, or just `finish`.
"""

import os
import pickle
import sys
import time
from pathlib import Path

import prong

CHECKPOINT_STEP, LAST_STEP = 3, 14

out, how = Path(sys.argv[1]), sys.argv[2]
rank, run = int(os.environ["RANK"]), int(os.environ.get("SLURM_RESTART_COUNT", "0"))
checkpoint = out / f"checkpoint-{rank}"


def pause():
    (out / f"paused-{rank}").touch()
    time.sleep(600)


def save(name, batch, log):
    for row in batch.valid.nonzero()[0]:
        place = name, batch.epoch, int(batch.positions[row])
        pickle.dump((place, batch.images[row], os.environ["SLURMD_NODENAME"]), log)


train = prong.Loader(out / "train", batch_size=2)
if checkpoint.exists():
    train.load_state_dict(pickle.loads(checkpoint.read_bytes()))
with open(out / f"seen-{run}-{rank}", "wb", buffering=0) as log:
    step = 0
    for _ in range(train.epoch, train.epochs):
        for batch in train:
            save("train", batch, log)
            step += 1
            if run == 0 and step == CHECKPOINT_STEP:
                checkpoint.write_bytes(pickle.dumps(train.state_dict()))
            if run == 0 and step == LAST_STEP and how == "pause":
                pause()
            if run == 0 and step == LAST_STEP and how in ("fail", "stop"):
                sys.exit(3 if how == "fail" else 0)
    for batch in prong.Loader(out / "val", batch_size=2):
        save("val", batch, log)
train.close()
if run == 0 and how == "linger":
    pause()
