-- An input without a time is one that stands in for unknown files, until those are taken in.
CREATE TRIGGER inputs_no_delete BEFORE DELETE ON inputs WHEN old.given_at <> '' BEGIN
    SELECT RAISE(ABORT, 'inputs is append-only');
END
