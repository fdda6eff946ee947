"""A PostgreSQL that is set up sparingly, or wrongly."""

import pytest

from tests.api.libraries import add, dot
from tests.support.daemon import Daemon, StartError


def as_stranger(postgres, url):
    """The URL for a new user, who has no rights in the database."""
    name = f"user_of_{url.rpartition('/')[2]}"
    postgres.query(url, f"CREATE ROLE {name} LOGIN")
    return name, url.replace("smalti@", f"{name}@")


def refusal(*flags):
    with pytest.raises(StartError) as caught, Daemon("--devices=cpu", *flags):
        pass
    return str(caught.value)


def test_owning_the_schema_is_enough(postgres):
    url = postgres.new_database()
    name, theirs = as_stranger(postgres, url)
    assert "permission denied" in refusal(f"--database={theirs}")
    postgres.query(url, f"CREATE SCHEMA smalti AUTHORIZATION {name}")
    with Daemon("--devices=cpu", f"--database={theirs}") as daemon:
        assert add(daemon, "/v1/libraries/own", dot(1))["tiles"] == 1


def test_a_wrong_user_or_database_stops_the_start(postgres):
    for url in (postgres.url("absent"), postgres.url("postgres").replace("smalti@", "nobody@")):
        assert "PostgreSQL refuses" in refusal(f"--database={url}")


def test_a_wrong_password_stops_the_start(own_postgres):
    url = own_postgres.new_database()
    own_postgres.demand_password("s3/cret")
    for password in ("", ":wrong"):
        theirs = url.replace("smalti@", f"smalti{password}@")
        assert "PostgreSQL refuses" in refusal(f"--database={theirs}")
    right = url.replace("smalti@", "smalti:s3%2Fcret@")
    with Daemon("--devices=cpu", f"--database={right}") as daemon:
        assert daemon.get("/v1/libraries").status == 200


def test_an_encoding_that_lacks_letters_stops_the_start(postgres):
    create = "CREATE DATABASE latin ENCODING LATIN1 TEMPLATE template0"
    postgres.query(postgres.url("postgres"), create)
    assert "encoding is LATIN1" in refusal(f"--database={postgres.url('latin')}")


@pytest.mark.parametrize(
    "flag",
    [
        "--databse=postgresql://u:S3c@127.0.0.1/d",
        "postgresql://u:S3c@127.0.0.1/d",
        "--database=postgresql://u:S3c/ret@127.0.0.1/d",
        "--database=postgresql://u:a@S3c@127.0.0.1/d",
        "--database=postgresql://u:S3c%zz@127.0.0.1/d",
    ],
)
def test_a_slip_does_not_show_the_password(flag):
    assert "S3c" not in refusal("--check", flag) != ""
