-- The access that a session is known to have been given. Version 1 took a hook's word for `class`,
-- so no session that has run keeps `bypass` by that alone.
ALTER TABLE sessions ADD COLUMN access TEXT NOT NULL DEFAULT 'prompts';
UPDATE sessions SET access = class WHERE life = 'planned';

-- For a delegate, the project settings that its asker had.
ALTER TABLE sessions ADD COLUMN inherited TEXT NOT NULL DEFAULT '{}';

-- The reasons to hold a message that were found when it was sent, between spaces.
ALTER TABLE messages ADD COLUMN findings TEXT NOT NULL DEFAULT '';
UPDATE messages SET findings = hold WHERE hold IN ('hidden_path', 'wider_permissions');

-- The delegations that `approve --always` has allowed. `subject` is a folder, or an agent's name.
CREATE TABLE allowed_delegations (
    asker   TEXT NOT NULL,
    hold    TEXT NOT NULL,
    machine INTEGER NOT NULL,
    subject TEXT NOT NULL,
    PRIMARY KEY (asker, hold, machine, subject)
) STRICT, WITHOUT ROWID;
