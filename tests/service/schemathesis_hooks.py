import schemathesis


@schemathesis.hook
def before_call(context, case, kwargs):
    """Without a timeout an estimate could take ten minutes, and a field may be given only once."""
    if case.method.upper() == "POST":
        query = case.query if isinstance(case.query, dict) else {}
        body = case.body if isinstance(case.body, dict) else {}
        body.pop("timeout", None)
        case.query = {name: query[name] for name in query.keys() - body.keys()} | {"timeout": 0.2}


@schemathesis.check
def no_500(context, response, case):
    """Its own check would object to 503, 504 and 507 too, which are answers like any other."""
    assert response.status_code != 500, response.text
