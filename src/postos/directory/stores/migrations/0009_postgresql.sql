-- An input without a time is one that stands in for unknown files, until those are taken in.
CREATE TRIGGER inputs_no_delete BEFORE DELETE ON inputs FOR EACH ROW
WHEN (old.given_at <> '') EXECUTE FUNCTION refuse_change()

CREATE TRIGGER inputs_no_truncate BEFORE TRUNCATE ON inputs EXECUTE FUNCTION refuse_change()

-- A role that may only stage cannot pass the holds by inserting an input as applied.
CREATE FUNCTION refuse_unless_judge() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NOT has_table_privilege(TG_RELID, 'UPDATE') THEN
        RAISE EXCEPTION 'this role may only stage inputs';
    END IF;
    RETURN new;
END $$

CREATE TRIGGER inputs_begin_staged BEFORE INSERT ON inputs FOR EACH ROW
WHEN (new.state <> 'staged') EXECUTE FUNCTION refuse_unless_judge()
