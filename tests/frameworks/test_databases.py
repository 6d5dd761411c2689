"""What database libraries return from a tool is served, and their objects' defaults are reads."""

import pytest

ALCHEMY = """
    import datetime, decimal, uuid
    import sqlalchemy as sa
    from sqlalchemy import orm

    class Base(orm.DeclarativeBase): pass

    class Line(Base):
        __tablename__ = "line"
        id: orm.Mapped[int] = orm.mapped_column(primary_key=True)
        order_id = orm.mapped_column(sa.ForeignKey("order.id"))

    class Order(Base):
        __tablename__ = "order"
        id: orm.Mapped[uuid.UUID] = orm.mapped_column(primary_key=True, default=uuid.uuid4)
        note: orm.Mapped[str]
        placed: orm.Mapped[datetime.datetime] = orm.mapped_column(default=datetime.datetime.now)
        lines: orm.Mapped[list[Line]] = orm.relationship()

    @pramana.tool
    def load():
        Base.metadata.create_all(engine := sa.create_engine("sqlite://"))
        with orm.Session(engine) as session:
            session.add(Order(note=ran("load"), lines=[Line(), Line()]))
            session.commit()
            row = session.execute(sa.text("SELECT note, 1 AS n FROM `order`")).one()
            order = session.scalars(sa.select(Order).options(orm.selectinload(Order.lines))).one()
        with orm.Session(engine) as session:
            return order, session.scalars(sa.select(Order)).one(), row, row._mapping

    order, lazy, row, mapping = load()
    print(type(order), order.id, order.note, order.placed, [line.id for line in order.lines])
    print(type(row), row, row.note, row._asdict(), type(mapping), mapping, mapping["n"])
    try:
        print(lazy.lines)
    except orm.exc.DetachedInstanceError:
        print("not loaded")
    use(order, row, mapping)
"""
SQLMODEL = """
    import datetime, uuid
    import sqlmodel

    class Order(sqlmodel.SQLModel, table=True):
        id: uuid.UUID = sqlmodel.Field(primary_key=True, default_factory=uuid.uuid4)
        note: str = ""
        day: datetime.date = sqlmodel.Field(default_factory=datetime.date.today)

    @pramana.tool
    def load(id):
        sqlmodel.SQLModel.metadata.create_all(engine := sqlmodel.create_engine("sqlite://"))
        with sqlmodel.Session(engine) as session:
            session.add(Order(id=id, note=ran("load")))
            session.commit()
            return session.get(Order, id)

    order = load(Order().id)
    print(type(order), sorted(order.model_dump().items()))
    use(order)
"""
DJANGO = """
    import datetime, uuid
    import django
    from django.conf import settings
    from django.db import connection, models
    from django.db.migrations.writer import MigrationWriter

    settings.configure(DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}})
    django.setup()

    class Customer(models.Model):
        name = models.TextField()
        class Meta: app_label = "shop"

    class Order(models.Model):
        id = models.UUIDField(primary_key=True, default=uuid.uuid4)
        day = models.DateField(default=datetime.date.today)
        customer = models.ForeignKey(Customer, models.CASCADE)
        class Meta: app_label = "shop"

    @pramana.tool
    def load(id):
        with connection.schema_editor() as editor:
            editor.create_model(Customer), editor.create_model(Order)
        Order.objects.create(id=id, customer=Customer.objects.create(name=ran("load")))
        return Order.objects.select_related("customer").get()

    order = load(Order().id)
    print(repr(order), order.day, order.customer.name, order._state.adding, order == Order(id=order.id))
    print(MigrationWriter.serialize(Order.day.field)[0])
    use(order)
"""
BSON = """
    import bson

    @pramana.tool
    def load():
        return {"_id": bson.ObjectId(), "price": bson.Decimal128("1.10"), "n": bson.Int64(7), "note": ran("load")}

    print(document := load(), [type(value) for value in document.values()])
    use(document)
"""
HEAD = """
    import pramana
    from effects import ran

    @pramana.tool
    def use(*values):
        return ran("use")
"""


@pytest.mark.parametrize(
    ("library", "code"),
    [("sqlalchemy", ALCHEMY), ("sqlmodel", SQLMODEL), ("django", DJANGO), ("bson", BSON)],
    ids=lambda value: value if value.isalpha() else "",
)
def test_what_a_query_returns_is_served(agent, needs, library, code):
    needs(library)
    agent.replays_exactly(agent.record(HEAD + code))
    assert agent.ran() == ["load", "use"]


def test_asyncpg_s_records_are_served(agent, needs, postgres_url):
    needs("asyncpg")
    code = f"""
    import asyncio, asyncpg

    @pramana.tool
    async def load():
        connection = await asyncpg.connect({postgres_url!r})
        rows = await connection.fetch("SELECT $1::text AS note, now() AS at, gen_random_uuid() AS id", ran("load"))
        return await connection.close() or rows

    [row] = asyncio.run(load())
    print(type(row), row, row["note"], row[1], dict(row), row["id"].hex)
    use(row)
    """
    agent.replays_exactly(agent.record(HEAD + code))


def test_an_object_that_a_commit_has_expired_is_a_gap(project, agent, needs):
    needs("sqlalchemy")
    expiring = ALCHEMY.replace("return order,", "return session.add(order), session.commit(), order #")
    project.write("agent.py", HEAD + expiring.partition("    order, lazy")[0] + "    load()")
    assert "agent:Order that a commit has expired" in project.record().stderr
