-- The access that a session is known to have been given. Version 1 trusted hooks to report `class`,
-- so only a session that has never run takes its access from that column.
ALTER TABLE sessions ADD COLUMN access TEXT NOT NULL DEFAULT 'prompts';
UPDATE sessions SET access = class WHERE life = 'planned';

-- For a delegate, the project settings that its asker had.
ALTER TABLE sessions ADD COLUMN inherited TEXT NOT NULL DEFAULT '{}';

-- The reasons to hold a message that were found when it was sent, separated by spaces.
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

-- Loops are stopped by a count of hops, in place of the turns of each pair.
ALTER TABLE sessions ADD COLUMN hops INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sessions ADD COLUMN hops_from TEXT;
ALTER TABLE messages ADD COLUMN hops INTEGER NOT NULL DEFAULT 0;
ALTER TABLE contacts DROP COLUMN turns;
ALTER TABLE contacts DROP COLUMN turns_since;
ALTER TABLE contacts DROP COLUMN heard;
-- A message that was held as a loop stays held.
UPDATE messages SET hops = 4294967295 WHERE hold = 'ping_pong' AND standing IN ('held', 'spooling');

ALTER TABLE messages ADD COLUMN urgent INTEGER NOT NULL DEFAULT 0;
UPDATE messages SET urgent = 1 WHERE live AND (sender = 'operator' OR kind IN ('steer', 'answer', 'cancel'));

-- Whether a cancellation has made the message unread again after it was shown.
ALTER TABLE messages ADD COLUMN returned INTEGER NOT NULL DEFAULT 0;

-- Whether the recipient's host, rather than this one, withheld the message or let it expire.
ALTER TABLE messages ADD COLUMN stopped_there INTEGER NOT NULL DEFAULT 0;
UPDATE messages SET stopped_there = 1
WHERE standing = 'expired' AND (hold IS NULL OR approved)
  AND recipient IN (SELECT id FROM sessions WHERE original IS NOT NULL);
CREATE INDEX messages_stopped_there ON messages (recipient) WHERE stopped_there;

-- The messages that the operator can still approve, though they are no longer live.
DROP INDEX messages_withheld;
CREATE INDEX messages_undecided ON messages (n) WHERE standing IN ('withheld', 'expired') AND NOT stopped_there;

-- Version 1 counted a message's size in characters, and this one counts bytes.
UPDATE messages SET size = size + wider.extra
FROM (SELECT n, length(CAST(text || details AS BLOB)) - length(text || details) AS extra FROM bodies) AS wider
WHERE wider.n = messages.n AND wider.extra > 0;

-- Why the worker has halted, as it was last reported to the asker.
ALTER TABLE exchanges ADD COLUMN halt TEXT;
