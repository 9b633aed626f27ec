ALTER TABLE reviews DROP CONSTRAINT reviews_action_check,
ADD CHECK (action IN ('accept', 'reject', 'suggest', 'undo'))
