"""The PostgreSQL format. It is made in the first schema of the search path."""

from byheart.kinds import ATTACHED_KINDS
from byheart.stores.database import FORMAT

CONFLICT = "BH001"
PLENTIFUL = ("memory", *ATTACHED_KINDS)
IS_SCARCE = f"kind NOT IN {PLENTIFUL}"
"""These have an index of their own, or reading a project's issues would walk all its memories."""

# The head's row is locked until commit, so changes become visible in the order of their numbers.
# The whole write is one statement: no client can stall while it holds that lock.
SET_UP = f"""
SELECT pg_advisory_xact_lock({int.from_bytes(b"byht")});

DO $set_up$ BEGIN
IF EXISTS (SELECT FROM pg_tables WHERE (schemaname, tablename) = (current_schema, 'byheart_head'))
THEN RETURN; END IF;

CREATE TABLE byheart_records (
    id text COLLATE "C" PRIMARY KEY,
    seq bigint NOT NULL UNIQUE,
    kind text COLLATE "C" NOT NULL,
    space text COLLATE "C" NOT NULL,
    revision text NOT NULL,
    data bytea NOT NULL
);
CREATE TABLE byheart_epochs (first_seq bigint PRIMARY KEY, epoch text NOT NULL);
CREATE TABLE byheart_head (
    seq bigint NOT NULL, epoch text NOT NULL, format integer NOT NULL
);
CREATE INDEX byheart_records_by_space ON byheart_records (space, seq) INCLUDE (kind);
CREATE INDEX byheart_records_scarce ON byheart_records (space, kind, seq) WHERE {IS_SCARCE};
INSERT INTO byheart_head VALUES (0, md5(gen_random_uuid()::text), {FORMAT});
INSERT INTO byheart_epochs SELECT seq, epoch FROM byheart_head;

CREATE OR REPLACE FUNCTION byheart_write(
    known_format integer, written text, new_epoch text, ids text[], kinds text[], spaces text[],
    revisions text[], parents text[], or_parents text[], contents bytea[]
) RETURNS SETOF byheart_head LANGUAGE plpgsql AS $write$
DECLARE
    head byheart_head;
    put record;
    stored text;
    last_seq bigint;
BEGIN
    IF current_setting('synchronous_commit') = 'off' THEN
        SET LOCAL synchronous_commit = on;
    END IF;
    SELECT * INTO STRICT head FROM byheart_head FOR UPDATE;
    IF head.format > known_format THEN
        RETURN NEXT head;
        RETURN;
    END IF;
    last_seq := head.seq;
    FOR put IN SELECT * FROM unnest(ids, kinds, spaces, revisions, parents, or_parents, contents)
        AS given (id, kind, space, revision, parent, or_parent, data)
    LOOP
        stored := coalesce((SELECT revision FROM byheart_records WHERE id = put.id), '');
        CONTINUE WHEN stored = put.revision;
        IF stored NOT IN (put.parent, put.or_parent) THEN
            RAISE USING ERRCODE = '{CONFLICT}', MESSAGE = put.id;
        END IF;
        last_seq := last_seq + 1;
        INSERT INTO byheart_records
        VALUES (put.id, last_seq, put.kind, put.space, put.revision, put.data)
        ON CONFLICT (id) DO UPDATE SET (seq, kind, space, revision, data)
            = (last_seq, put.kind, put.space, put.revision, put.data);
    END LOOP;
    IF last_seq = head.seq THEN RETURN; END IF;
    IF written <> head.seq || ':' || head.epoch THEN
        head.epoch := new_epoch;
        INSERT INTO byheart_epochs VALUES (head.seq + 1, new_epoch);
    END IF;
    RETURN QUERY UPDATE byheart_head SET seq = last_seq, epoch = head.epoch RETURNING *;
END $write$;

END $set_up$;
"""
