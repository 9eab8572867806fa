from hypothesis import settings

settings.register_profile("project", deadline=None, derandomize=True, database=None, max_examples=40)
settings.load_profile("project")
