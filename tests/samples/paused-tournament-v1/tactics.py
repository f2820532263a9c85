JOBS = ["maintain", "operate", "eat"]
