from tests.cli.conftest import clean_environment, deskhand  # noqa: F401
