"""``cbr-xai policy``"""

from cbr_xai.cli import options, output


def policy(casebase: options.Casebase = None, as_json: options.AsJson = False) -> None:
    """Print the rules in force, declared and learnt, as TOML.

    Save and edit it, then give it to update --policy.
    """
    from cbr_xai.policy.in_force import as_toml, in_force

    with options.opened(casebase) as engine:
        overview = engine.describe()
    rules = in_force(overview["policy"], overview["learnt"])
    if as_json:
        output.print_json(rules)
    else:
        output.say(as_toml(rules).rstrip())
