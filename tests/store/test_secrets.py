import json

import pytest

from spark_eval.lake.locations import Source
from spark_eval.lake.secrets import redact, safe_source, safe_sql


@pytest.mark.parametrize(
    ("url", "safe"),
    [
        ("s3a://AKIA:wJal/rXUt+nFEMI@bucket/scores", "s3a://AKIA:***@bucket/scores"),
        ("postgresql://ann:p@ss:w0rd@db:5432/crm", "postgresql://ann:***@db:5432/crm"),
        ("mongodb://ann:12345@db/crm", "mongodb://ann:***@db/crm"),
        ("redis://:hunter2@cache", "redis://:***@cache"),
        ("https://ghp_abc123@host/data.csv", "https://***@host/data.csv"),
        (
            "jdbc:mysql://db/crm?user=ann&password=two words&ssl=1",
            "jdbc:mysql://db/crm?user=ann&password=***&ssl=1",
        ),
        ("jdbc:sqlserver://db;Password={a;b}}c};user=ann", "jdbc:sqlserver://db;Password={***};user=ann"),
        (
            "jdbc:sqlserver://db:1433;user=ann@corp;PWD=a&b;x=1",
            "jdbc:sqlserver://db:1433;user=ann@corp;PWD=***;x=1",
        ),
        ("jdbc:oracle:thin:scott/tiger@db:1521:orcl", "jdbc:oracle:thin:scott/***@db:1521:orcl"),
        ("jdbc:teradata://db/USER=ann,PASSWORD=hunter2", "jdbc:teradata://db/USER=ann,PASSWORD=***"),
        ("https://host/c/p?sv=2027&sig=abc%2Fdef", "https://host/c/p?sv=2027&sig=***"),
        (
            "https://host/p?X-Amz-Signature=f00&X-Amz-Security-Token=t0k",
            "https://host/p?X-Amz-Signature=***&X-Amz-Security-Token=***",
        ),
        ("AccountName=lake;AccountKey=abc+def==;Suffix=net", "AccountName=lake;AccountKey=***;Suffix=net"),
        ('Module required username="ann" password="a b";', 'Module required username="ann" password="***";'),
    ],
)
def test_a_secret_inside_a_url_is_hidden_everywhere(url, safe):
    source = Source(path=url, options={"url": url})
    assert safe_source(source) == Source(path=safe, options={"url": safe})
    assert redact(f"No suitable driver for {url} here", [source]) == f"No suitable driver for {safe} here"


@pytest.mark.parametrize(
    "key",
    [
        "password",
        "sfPassword",
        "PWD",
        "fs.s3a.secret.key",
        "fs.azure.account.key.lake.dfs.core.windows.net",
        "accessToken",
        "credentials",
        "pem_private_key",
        "apiKey",
        "kafka.sasl.jaas.config",
        "header.Authorization",
        "sas",
    ],
)
def test_a_secret_option_is_hidden_however_it_is_echoed(key):
    secret = 'hun"ter/é 2'
    source = Source(format="jdbc", options={key: secret, "user": "ann"})
    assert safe_source(source).options == {key: "***", "user": "ann"}
    assert (
        redact(f"ann {secret} hun%22ter%2F%C3%A9%202 {json.dumps(secret)}", [source]) == 'ann *** *** "***"'
    )


def test_a_secret_from_a_url_is_hidden_when_it_is_echoed_alone():
    source = Source(format="jdbc", options={"url": "jdbc:mysql://db/crm?password=hunter%212"})
    assert redact("Access denied with hunter!2.", [source]) == "Access denied with ***."


def test_a_secret_of_no_known_source_is_hidden_by_its_shape():
    text = (
        '{"url": "jdbc:x://db?password=hunter2", "header": "Bearer eyJhbGciOi.abc", "path": "s3a://a:b@c/d"}'
    )
    assert json.loads(redact(text)) == {
        "url": "jdbc:x://db?password=***",
        "header": "Bearer ***",
        "path": "s3a://a:***@c/d",
    }


def test_a_short_secret_does_not_blank_out_other_words():
    assert (
        redact("bad password a for data", [Source(options={"password": "a"})]) == "bad password *** for data"
    )


@pytest.mark.parametrize(
    "path",
    [
        "abfss://container@account.dfs.core.windows.net/scores",
        "hdfs://namenode:8020/user/ann@corp/scores",
        "lake/slice_key=region/score_date=2027-03-01",
        "C:/data/preds.csv",
    ],
)
def test_what_is_no_secret_stays(path):
    options = {"partitionKey": "region", "keyspace": "crm", "useToken": "true", "sep": ";", "dbtable": "crm"}
    source = Source(path=path, options=options)
    assert safe_source(source) == source
    assert redact(f"true region crm {path}", [source]) == f"true region crm {path}"


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("aes_decrypt(x, '{}') = 'yes' AND region = 'north'", "the key"),
        ("TRY_AES_DECRYPT (unbase64(concat(x, '==')), \"{}\", 'GCM', 'DEFAULT') IS NULL", "it's a (key),"),
        ("x = aes_encrypt('ann', unhex(concat(y, '{}'))) OR plan = 'basic'", "00ff00ff00ff00ff"),
        ("`aes_decrypt`(`it's`, /* ann's */ X'{}')", "00ff00ff"),
        ("aes_decrypt(x, '{}') > 'a'", "it\\'s ''mine''"),
        ("aes_decrypt(x, r'{}') > 'a'", "ends in \\"),
        ("aes_decrypt(x, string({}))", "1234567890123456"),
        ("aes_decrypt(key => '{}', input => x)", "the key"),
        ("vault.decrypt_pii('{}', x) = 'ann'", "the key"),
        ("aes_decrypt(x, '{}", "never closed) = 1"),
        ("origin = 'https://ann:{}@host/feed' AND region = 'north'", "hunter2"),
        ("api_token = '{}' AND region = 'north'", "hunter2"),
    ],
)
def test_a_secret_in_sql_is_hidden_and_other_literals_stay(template, secret):
    sql, safe = template.format(secret), template.format("***")
    assert safe_sql(sql) == safe_sql(safe) == safe
    assert safe_source(Source(where=sql)).where == safe
    assert redact(f"Cannot read {sql}", [Source(where=sql)]) == f"Cannot read {safe}"


def test_sql_without_a_secret_stays():
    sql = "slice_key = 'region' AND note <> 'aes_decrypt(x, ''y'')' AND is_encrypted AND id IN (1234567, 2)"
    assert safe_sql(sql) == sql


def test_a_key_in_the_query_of_a_database_is_hidden():
    source = Source(format="jdbc", options={"query": "SELECT pgp_sym_decrypt(y, 'the key') AS y FROM t"})
    assert safe_source(source).options == {"query": "SELECT pgp_sym_decrypt(y, '***') AS y FROM t"}


def test_a_key_is_hidden_when_spark_cuts_it_or_shows_its_bytes():
    source = Source(where="aes_decrypt(x, 'sixteen byte key') = 'yes'")
    echoed = f"...en byte key') = aes_decrypt(x, 'sixteen by... 0x{b'sixteen byte key'.hex().upper()}"
    assert redact(echoed, [source]) == "...***') = aes_decrypt(x, '***... 0x***"
