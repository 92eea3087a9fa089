"""What the tests of trust share."""


def warnings(answer):
    return {warning["code"]: warning for warning in answer["warnings"]}


def auto(kiln, formula, **fields):
    return kiln.estimate(formula, **{"method": "auto", "samples": 1e6, **fields})
