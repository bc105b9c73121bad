-- Times are milliseconds since the Unix epoch. `n` is the number behind an `id`, and orders rows by
-- age. A party is a session's id, 'operator', 'recado', or 'script:' and a machine's number.

CREATE TABLE counters (
    name  TEXT PRIMARY KEY,
    value INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- No id below this is used again. It starts at random, so that two hosts' ids differ.
INSERT INTO counters VALUES ('id_floor', 1 + abs(random() % (1 << 46)));

-- No timeline row gets this `seq` or a lower one.
INSERT INTO counters VALUES ('seq_floor', 0);

-- The collector has answered for the rows up to this `seq`, and has rejected so many of them.
INSERT INTO counters VALUES ('forwarded', 0), ('rejected', 0);

-- Tells this store's rows from another's at a collector.
INSERT INTO counters VALUES ('instance', random() & 0x7fffffffffffffff);

CREATE TABLE machines (
    n    INTEGER PRIMARY KEY,
    name TEXT NOT NULL COLLATE NOCASE,
    -- A machine's name. For another host, 'far:' and its name, or 'near:' and what it is known by.
    key  TEXT NOT NULL UNIQUE COLLATE NOCASE
) STRICT;

INSERT INTO machines VALUES (0, 'local', 'local');

CREATE TABLE sessions (
    n                   INTEGER PRIMARY KEY,
    id                  TEXT NOT NULL UNIQUE,
    machine             INTEGER NOT NULL,
    -- For a session of another host, which is then its machine: its `n` there.
    original            INTEGER,
    name                TEXT NOT NULL COLLATE NOCASE,
    nickname            TEXT COLLATE NOCASE,
    life                TEXT NOT NULL,
    since               INTEGER NOT NULL,
    parent              TEXT,
    depth               INTEGER NOT NULL,
    class               TEXT NOT NULL,
    launches            INTEGER NOT NULL,
    notices             INTEGER NOT NULL,
    folder_digest       INTEGER NOT NULL,
    conversation_digest INTEGER,
    policy              TEXT NOT NULL,
    project             TEXT NOT NULL,
    -- For an agent that was opened by hand, what its guest knows its process by.
    token               INTEGER,
    -- JSON: what no rule depends on, such as its agent, title and folder.
    details             TEXT NOT NULL DEFAULT '{}'
) STRICT;

CREATE INDEX sessions_live ON sessions (n) WHERE life <> 'archived';
CREATE INDEX sessions_archived ON sessions (since) WHERE life = 'archived' AND original IS NULL;
CREATE INDEX sessions_by_original ON sessions (original) WHERE original IS NOT NULL;
CREATE INDEX sessions_by_name ON sessions (name);
CREATE INDEX sessions_by_nickname ON sessions (nickname) WHERE nickname IS NOT NULL;
CREATE INDEX sessions_by_conversation ON sessions (conversation_digest) WHERE conversation_digest IS NOT NULL;
CREATE INDEX sessions_by_token ON sessions (token) WHERE token IS NOT NULL;

CREATE TABLE exchanges (
    n          INTEGER PRIMARY KEY,
    id         TEXT NOT NULL UNIQUE,
    request    INTEGER NOT NULL,
    asker      TEXT NOT NULL,
    worker     TEXT NOT NULL,
    opening    TEXT NOT NULL,
    phase      TEXT NOT NULL,
    open       INTEGER NOT NULL,
    -- Whether its opening was ever relayed, so that its worker may know of it.
    known      INTEGER NOT NULL,
    since      INTEGER NOT NULL,
    -- JSON: [[id, time], ...]
    questions  TEXT NOT NULL,
    reply_read INTEGER,
    reminded   INTEGER,
    stalled    INTEGER NOT NULL,
    withheld   INTEGER NOT NULL,
    announce   INTEGER NOT NULL
) STRICT;

CREATE INDEX exchanges_live ON exchanges (n) WHERE open;
CREATE INDEX exchanges_by_asker ON exchanges (asker);
CREATE INDEX exchanges_by_worker ON exchanges (worker);

CREATE TABLE messages (
    n         INTEGER PRIMARY KEY,
    id        TEXT NOT NULL,
    time      INTEGER NOT NULL,
    kind      TEXT NOT NULL,
    sender    TEXT NOT NULL,
    recipient TEXT NOT NULL,
    origin    INTEGER NOT NULL,
    exchange  TEXT,
    ask       TEXT,
    -- The call that made it, so that a repeat of that call is not applied again.
    call      TEXT,
    digest    INTEGER NOT NULL,
    size      INTEGER NOT NULL,
    files     INTEGER NOT NULL,
    reserved  INTEGER NOT NULL,
    watched   INTEGER NOT NULL,
    standing  TEXT NOT NULL,
    live      INTEGER NOT NULL,
    relayed   INTEGER NOT NULL,
    since     INTEGER NOT NULL,
    flagged   INTEGER NOT NULL,
    hold      TEXT,
    approved  INTEGER NOT NULL,
    notices   INTEGER NOT NULL,
    resumes   INTEGER NOT NULL,
    told      INTEGER NOT NULL
) STRICT;

CREATE INDEX messages_live ON messages (n) WHERE live;
CREATE INDEX messages_withheld ON messages (id) WHERE standing = 'withheld';
CREATE INDEX messages_by_recipient ON messages (recipient);
CREATE INDEX messages_by_exchange ON messages (exchange) WHERE exchange IS NOT NULL;
CREATE INDEX messages_by_call ON messages (call) WHERE call IS NOT NULL;

-- Apart from `messages`, so that counting a notice does not write a long text again.
CREATE TABLE bodies (
    n       INTEGER PRIMARY KEY,
    -- JSON: the call's other arguments, where its files landed, and what screening found.
    details TEXT NOT NULL,
    text    TEXT NOT NULL
) STRICT;

CREATE TABLE contacts (
    sender      TEXT NOT NULL,
    recipient   TEXT NOT NULL,
    rested      INTEGER NOT NULL,
    turns       TEXT NOT NULL, -- a count for each period, newest first
    turns_since INTEGER NOT NULL,
    heard       INTEGER NOT NULL,
    PRIMARY KEY (sender, recipient)
) STRICT, WITHOUT ROWID;

-- What `approve --always` has allowed.
CREATE TABLE trust (
    sender    TEXT NOT NULL,
    recipient TEXT NOT NULL,
    PRIMARY KEY (sender, recipient)
) STRICT, WITHOUT ROWID;

-- Messages whose files a machine is to remove, until its guest says that it has. Each is an `n`.
CREATE TABLE litter (
    machine INTEGER NOT NULL,
    message INTEGER NOT NULL,
    session INTEGER NOT NULL,
    PRIMARY KEY (machine, message)
) STRICT, WITHOUT ROWID;

-- Rows never change. Names are as they were at the time.
CREATE TABLE timeline (
    seq            INTEGER PRIMARY KEY,
    time           INTEGER NOT NULL,
    kind           TEXT NOT NULL,
    decision       TEXT NOT NULL,
    sender         TEXT NOT NULL,
    sender_name    TEXT NOT NULL,
    recipient      TEXT,
    recipient_name TEXT NOT NULL,
    machine        TEXT NOT NULL COLLATE NOCASE,
    to_machine     TEXT COLLATE NOCASE,
    -- The `n` of a message, whose text is in `bodies`.
    message        INTEGER,
    exchange       TEXT,
    reason         TEXT,
    -- The text of a row that has no message.
    text           TEXT
) STRICT;
