import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    """One table whose two numbers go together, and whose rarer class has noisy edges."""
    rng = np.random.default_rng(0)
    load = rng.normal(size=150)
    frame = pd.DataFrame(
        {
            "load": load.round(2),
            "heat": (load + rng.normal(0, 0.15, 150)).round(2),
            "shift": rng.choice(["day", "night"], 150),
            "fails": np.where(load + rng.normal(0, 0.4, 150) > 0.7, "yes", "no"),
        }
    )
    made = tmp_path_factory.mktemp("tables")
    frame.to_csv(made / "plant.csv", index=False)
    return made


@pytest.fixture
def printed(folder, capsys):
    """Run a command. Gives its title lines, each with the rows of cells under it."""

    def run(main, *options, tables=folder):
        main([str(tables), *options])
        sections = [part.strip().splitlines() for part in capsys.readouterr().out.split("## ")[1:]]
        return {lines[0]: [row[2:-2].split(" | ") for row in lines[4:]] for lines in sections}

    return run
