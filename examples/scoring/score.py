"""Answers each payment on standard input with how unusual it is, from 0 to 1."""

import json
import os
import random
import sys

from sklearn.ensemble import IsolationForest

# Your program would load a saved model here. This one learns from made-up daytime payments of about 20.
usual = random.Random(1)
history = [[usual.lognormvariate(3, 0.5), usual.gauss(14, 3)] for _ in range(2000)]
model = IsolationForest(n_estimators=50, random_state=1).fit(history)

# weir sends many rows without waiting, so score all that have arrived at once: a model is much faster that way.
unfinished = b""
while arrived := os.read(sys.stdin.fileno(), 1 << 20):
    *lines, unfinished = (unfinished + arrived).split(b"\n")
    rows = [json.loads(line) for line in lines]
    features = [[row["amount"], row["hour"]] for row in rows if None not in row.values()]
    scores = iter(model.score_samples(features) if features else [])
    for row in rows:
        answer = {"_error": "no amount or time"} if None in row.values() else {"oddness": round(-next(scores), 3)}
        print(json.dumps(answer))
    sys.stdout.flush()
