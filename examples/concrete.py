"""Split the paper's data at its optimal ratio, in pandas and in polars."""

import optsplit

for backend in ("pandas", "polars"):
    df = optsplit.datasets.load_concrete(backend)
    result = df.optsplit.split(target="compressive_strength")
    train, test = result
    print(f"{backend}: train {train.shape}, test {test.shape}\n{result}\n")
