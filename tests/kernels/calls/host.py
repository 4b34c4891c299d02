def launches(case):
    rows, n = case["rows"], case["n"]
    if n == 7:
        return None
    starts, pitches = ([case[f"{name}_{what}"] for name in ("INPUT0", "OUTPUT")] for what in ("OFFSET", "BATCH_PITCH"))
    arguments = ["input0", "output", starts, pitches]
    if n % 4 == 0:
        return {"entry": "by_runs", "defines": {"WIDTH": 4}, "arguments": arguments, "global_size": (n // 4, rows)}
    return {"entry": "by_ones", "arguments": arguments, "global_size": (n, rows)}
