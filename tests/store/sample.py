"""Small tables to store, and the checks that every way of storing them must pass."""

from datetime import date, timedelta

from spark_eval.tables import FORMAT_VERSION, STORED_TABLES

FIRST = date(2027, 3, 1)
_VALUES = {"string": "'x'", "double": "0.5", "int": str(FORMAT_VERSION), "bigint": "7", "timestamp": "0"}


def days(*numbers):
    return [FIRST + timedelta(number - 1) for number in numbers]


def sample_table(spark, table, name, dates, run_id, **expressions):
    """One row for each date, held on the driver as a small result is."""
    given = {"evaluation": f"'{name}'", "eval_date": "day", "run_id": f"'{run_id}'"} | expressions
    columns = [
        f"CAST({given.get(column) or _VALUES[kind]} AS {kind}) AS `{column}`"
        for column, kind in STORED_TABLES[table].items()
    ]
    values = ", ".join(f"(DATE '{day}')" for day in dates or [FIRST])
    return spark.sql(f"SELECT {', '.join(columns)} FROM VALUES {values} AS t(day) WHERE {bool(dates)}")


def sample_tables(spark, name, dates, run_id, **dates_of_table):
    return {
        table: sample_table(spark, table, name, dates_of_table.get(table, dates), run_id)
        for table in STORED_TABLES
    }


def write(store, spark, name, dates, run_id, **dates_of_table):
    store.replace(name, dates, sample_tables(spark, name, dates, run_id, **dates_of_table))


def contents(frame):
    """(name, day of March, run) for each row."""
    return sorted((row.evaluation, row.eval_date.day, row.run_id) for row in frame.collect())
