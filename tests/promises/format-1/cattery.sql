PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE events (
    id          INTEGER PRIMARY KEY,
    session     TEXT NOT NULL,
    at          INTEGER NOT NULL,
    delivery_id TEXT,
    source      TEXT,
    kind        TEXT NOT NULL,
    route       TEXT,
    detail      TEXT NOT NULL
) STRICT;
CREATE TABLE history (
    session     TEXT NOT NULL,
    seq         INTEGER NOT NULL,
    at          INTEGER NOT NULL,
    -- A row with no delivery_id and no message is the retraction of its reply_id and attempt.
    delivery_id TEXT,
    message     TEXT,
    reply_id    TEXT,
    attempt     INTEGER,
    client_id   TEXT,
    policy      TEXT NOT NULL,
    visible     INTEGER NOT NULL,
    retracted   INTEGER NOT NULL DEFAULT 0,
    status      TEXT NOT NULL,
    entry       TEXT
) STRICT;
INSERT INTO "history" VALUES('main',1,1798887767359,'1a2d610fd3f00000671686e92','{"delivery_id":"1a2d610fd3f00000671686e92","role":"user","kind":"message","at":1798887767359,"blocks":[{"type":"text","text":"Try each policy"},{"type":"image","url":"/media/spoKWwFivINU0XPtJBlCUuET","mime":"image/png","name":"blue.png","size":139}],"fallback_text":"","client_id":"first","user":"Zoë"}',NULL,NULL,'first','persist',1,0,'delivered','{"user":{"blocks":[{"type":"text","text":"Try each policy"},{"type":"image","url":"/media/spoKWwFivINU0XPtJBlCUuET","mime":"image/png","name":"blue.png","size":139}]}}');
INSERT INTO "history" VALUES('main',2,1798887767379,'1a2d610fd53000197ba94001b','{"delivery_id":"1a2d610fd53000197ba94001b","role":"assistant","kind":"message","at":1798887767379,"blocks":[{"type":"text","text":"One moment."}],"fallback_text":"","reply_id":"0eab5f691d19e763","attempt":1}','0eab5f691d19e763',1,NULL,'persist',1,0,'delivered','{"assistant":{"text":"One moment.","calls":[{"id":"firstcall","name":"probe__run","arguments":"{\"steps\": [{\"op\": \"send_text\", \"text\": \"Sent as persist\", \"history_policy\": \"persist\"}, {\"op\": \"send_text\", \"text\": \"Sent as model_hidden\", \"history_policy\": \"model_hidden\"}, {\"op\": \"send_text\", \"text\": \"Sent as transient\", \"history_policy\": \"transient\"}, {\"op\": \"send_text\", \"text\": \"Unseen\", \"visible\": false, \"write_history\": true, \"history_text\": \"For the model alone\"}]}"}],"server":"03b472531b69"}}');
INSERT INTO "history" VALUES('main',3,1798887767386,'1a2d610fd5a00021e225f8db7','{"delivery_id":"1a2d610fd5a00021e225f8db7","role":"assistant","kind":"message","at":1798887767386,"blocks":[{"type":"text","text":"Sent as persist"}],"fallback_text":"","source":"probe","reply_id":"0eab5f691d19e763","attempt":1}','0eab5f691d19e763',1,NULL,'persist',1,0,'delivered','{"sent":{"text":"Sent as persist","failure_text":null}}');
INSERT INTO "history" VALUES('main',4,1798887767386,'1a2d610fd5a0003350219c643','{"delivery_id":"1a2d610fd5a0003350219c643","role":"assistant","kind":"message","at":1798887767386,"blocks":[{"type":"text","text":"Sent as model_hidden"}],"fallback_text":"","source":"probe","reply_id":"0eab5f691d19e763","attempt":1}','0eab5f691d19e763',1,NULL,'model_hidden',1,0,'delivered',NULL);
INSERT INTO "history" VALUES('main',5,1798887767386,'1a2d610fd5a0005e8fe345b89','{"delivery_id":"1a2d610fd5a0005e8fe345b89","role":"assistant","kind":"message","at":1798887767386,"blocks":[{"type":"text","text":"Unseen"}],"fallback_text":"","source":"probe","reply_id":"0eab5f691d19e763","attempt":1}','0eab5f691d19e763',1,NULL,'persist',0,0,'unrouted','{"sent":{"text":"For the model alone","failure_text":null}}');
INSERT INTO "history" VALUES('main',6,1798887767393,'1a2d610fd6100067bf6d08508','{"delivery_id":"1a2d610fd6100067bf6d08508","role":"system","kind":"message","at":1798887767393,"blocks":[],"fallback_text":"","reply_id":"0eab5f691d19e763","attempt":1}','0eab5f691d19e763',1,NULL,'persist',0,0,'unrouted','{"tool_result":{"round":"1a2d610fd53000197ba94001b","index":0,"content":"{\"results\":[{\"ok\":{\"delivery_id\":\"1a2d610fd5a00021e225f8db7\"}},{\"ok\":{\"delivery_id\":\"1a2d610fd5a0003350219c643\"}},{\"ok\":{\"delivery_id\":\"1a2d610fd5a0004fba7e27fea\"}},{\"ok\":{\"delivery_id\":\"1a2d610fd5a0005e8fe345b89\"}}]}","images":[]}}');
INSERT INTO "history" VALUES('main',7,1798887767396,'1a2d610fd640007bdcf36f0e6','{"delivery_id":"1a2d610fd640007bdcf36f0e6","role":"assistant","kind":"message","at":1798887767396,"blocks":[{"type":"text","text":"Done. 猫"}],"fallback_text":"","reply_id":"0eab5f691d19e763","attempt":1}','0eab5f691d19e763',1,NULL,'persist',1,0,'delivered','{"assistant":{"text":"Done. 猫","server":"03b472531b69"}}');
INSERT INTO "history" VALUES('main',8,1798887767401,'1a2d610fd69000857d9c3c699','{"delivery_id":"1a2d610fd69000857d9c3c699","role":"user","kind":"message","at":1798887767401,"blocks":[{"type":"text","text":"Show me a cat"}],"fallback_text":"","user":"Zoë"}',NULL,NULL,NULL,'persist',1,0,'delivered','{"user":{"blocks":[{"type":"text","text":"Show me a cat"}]}}');
INSERT INTO "history" VALUES('main',9,1798887767412,'1a2d610fd740009ff33d48737','{"delivery_id":"1a2d610fd740009ff33d48737","role":"assistant","kind":"message","at":1798887767412,"blocks":[],"fallback_text":"","reply_id":"4f0a7374844d4d5a","attempt":1}','4f0a7374844d4d5a',1,NULL,'persist',0,1,'unrouted','{"assistant":{"text":"","calls":[{"id":"discarded","name":"probe__run","arguments":"{\"steps\": [{\"op\": \"send_text\", \"text\": \"Retracted send\"}]}"}],"server":"03b472531b69"}}');
INSERT INTO "history" VALUES('main',10,1798887767415,'1a2d610fd77000afbb7593fcc','{"delivery_id":"1a2d610fd77000afbb7593fcc","role":"assistant","kind":"message","at":1798887767415,"blocks":[{"type":"text","text":"Retracted send"}],"fallback_text":"","source":"probe","reply_id":"4f0a7374844d4d5a","attempt":1}','4f0a7374844d4d5a',1,NULL,'persist',1,1,'delivered','{"sent":{"text":"Retracted send","failure_text":null}}');
INSERT INTO "history" VALUES('main',11,1798887767419,'1a2d610fd7b000becb5f87a15','{"delivery_id":"1a2d610fd7b000becb5f87a15","role":"system","kind":"message","at":1798887767419,"blocks":[],"fallback_text":"","reply_id":"4f0a7374844d4d5a","attempt":1}','4f0a7374844d4d5a',1,NULL,'persist',0,1,'unrouted','{"tool_result":{"round":"1a2d610fd740009ff33d48737","index":0,"content":"{\"results\":[{\"ok\":{\"delivery_id\":\"1a2d610fd77000afbb7593fcc\"}}]}","images":[]}}');
INSERT INTO "history" VALUES('main',12,1798887767424,'1a2d610fd80000ca16cf7269f','{"delivery_id":"1a2d610fd80000ca16cf7269f","role":"assistant","kind":"message","at":1798887767424,"blocks":[{"type":"text","text":"Retracted text"}],"fallback_text":"","reply_id":"4f0a7374844d4d5a","attempt":1}','4f0a7374844d4d5a',1,NULL,'persist',1,1,'delivered','{"assistant":{"text":"Retracted text","server":"03b472531b69"}}');
INSERT INTO "history" VALUES('main',13,1798887767430,NULL,NULL,'4f0a7374844d4d5a',1,NULL,'model_hidden',1,0,'delivered',NULL);
INSERT INTO "history" VALUES('main',14,1798887767446,'1a2d610fd96000daefdcc02f1','{"delivery_id":"1a2d610fd96000daefdcc02f1","role":"assistant","kind":"message","at":1798887767446,"blocks":[],"fallback_text":"","reply_id":"4f0a7374844d4d5a","attempt":2}','4f0a7374844d4d5a',2,NULL,'persist',0,0,'unrouted','{"assistant":{"text":"","calls":[{"id":"stickered","name":"probe__run","arguments":"{\"steps\": [{\"op\": \"register_tail\", \"registration_id\": \"sticker\", \"parts\": [{\"type\": \"image\", \"file\": \"moving.gif\"}]}]}"}],"server":"03b472531b69"}}');
INSERT INTO "history" VALUES('main',15,1798887767455,'1a2d610fd9f000f994c264b65','{"delivery_id":"1a2d610fd9f000f994c264b65","role":"system","kind":"message","at":1798887767455,"blocks":[],"fallback_text":"","reply_id":"4f0a7374844d4d5a","attempt":2}','4f0a7374844d4d5a',2,NULL,'persist',0,0,'unrouted','{"tool_result":{"round":"1a2d610fd96000daefdcc02f1","index":0,"content":"{\"results\":[{\"ok\":{\"status\":\"registered\"}}]}","images":[]}}');
INSERT INTO "history" VALUES('main',16,1798887767465,'1a2d610fda9001086b7c0d5c6','{"delivery_id":"1a2d610fda9001086b7c0d5c6","role":"assistant","kind":"message","at":1798887767465,"blocks":[{"type":"text","text":"Here it is."}],"fallback_text":"","reply_id":"4f0a7374844d4d5a","attempt":2}','4f0a7374844d4d5a',2,NULL,'persist',1,0,'delivered','{"assistant":{"text":"Here it is.","server":"03b472531b69"}}');
INSERT INTO "history" VALUES('main',17,1798887767454,'1a2d610fd9e000e16800fe5b7','{"delivery_id":"1a2d610fd9e000e16800fe5b7","role":"assistant","kind":"message","at":1798887767454,"blocks":[{"type":"image","url":"/media/uBxnlB0RyGCIf93IJ4O4JzdG","mime":"image/gif","size":511}],"fallback_text":"","source":"probe","reply_id":"4f0a7374844d4d5a","attempt":2,"reply_tail":{"reply_id":"4f0a7374844d4d5a","attempt":2,"registration_id":"sticker"}}','4f0a7374844d4d5a',2,NULL,'model_hidden',1,0,'delivered',NULL);
INSERT INTO "history" VALUES('main',18,1798887767512,'1a2d610fdd800112e9b902502','{"delivery_id":"1a2d610fdd800112e9b902502","role":"assistant","kind":"message","at":1798887767512,"blocks":[{"type":"file","url":"/media/wMbbNuovPLMWTjxH69HrnVPW","mime":"text/plain","name":"note.txt","size":6}],"fallback_text":"","source":"probe","metadata":{"n":1}}',NULL,NULL,NULL,'persist',1,0,'delivered',NULL);
INSERT INTO "history" VALUES('main',19,1798887767542,'1a2d610fdf60012bdf7e93978','{"delivery_id":"1a2d610fdf60012bdf7e93978","role":"system","kind":"message","at":1798887767542,"blocks":[{"type":"text","text":"A push"},{"type":"image","url":"/media/N5gqD2XjGw9gmJjBFxzCe0VF","mime":"image/gif","size":511}],"fallback_text":"","source":"probe"}',NULL,NULL,NULL,'persist',1,0,'delivered','{"push":{"source":"probe","blocks":[{"type":"text","text":"A push"},{"type":"image","url":"/media/N5gqD2XjGw9gmJjBFxzCe0VF","mime":"image/gif","size":511}]}}');
INSERT INTO "history" VALUES('other',1,1798887767622,'1a2d610fe4600138811fbee1a','{"delivery_id":"1a2d610fe4600138811fbee1a","role":"assistant","kind":"message","at":1798887767622,"blocks":[{"type":"text","text":"Elsewhere"}],"fallback_text":"","source":"probe"}',NULL,NULL,NULL,'persist',1,0,'unrouted','{"sent":{"text":"Elsewhere","failure_text":null}}');
CREATE TABLE kv (
    session     TEXT NOT NULL,
    plugin      TEXT NOT NULL,
    key         TEXT NOT NULL,
    value       BLOB NOT NULL,
    UNIQUE (session, plugin, key)
) STRICT;
INSERT INTO "kv" VALUES('main','probe','name',X'225A6FC3AB22');
INSERT INTO "kv" VALUES('','probe','all',X'2273686172656422');
CREATE TABLE media (
    id            TEXT PRIMARY KEY,
    hash          TEXT NOT NULL,
    size          INTEGER NOT NULL,
    mime          TEXT NOT NULL,
    name          TEXT,
    session       TEXT,
    plugin        TEXT,
    owner_turn_id TEXT,
    summary       TEXT,
    metadata      TEXT,
    kept          INTEGER NOT NULL,
    created_at    INTEGER NOT NULL
) STRICT;
INSERT INTO "media" VALUES('spoKWwFivINU0XPtJBlCUuET','8b1fda538b502a357f56a610c7e8062cb1c203ee0b4ea327c0df7b80c080cb51',139,'image/png','blue.png','main',NULL,NULL,NULL,NULL,0,1798887767318);
INSERT INTO "media" VALUES('uBxnlB0RyGCIf93IJ4O4JzdG','160aa39c3bbb8a6ee2dc69611df86d99dc1e0c34f049d9a18f74dc6e99379ca1',511,'image/gif',NULL,'main','probe','4f0a7374844d4d5a',NULL,NULL,0,1798887767454);
INSERT INTO "media" VALUES('wMbbNuovPLMWTjxH69HrnVPW','b1fa9924b90adc1823c54742e77c5b82f566753de45dbce1baa3829dff36bab9',6,'text/plain','note.txt','main','probe',NULL,'Notes',NULL,0,1798887767505);
INSERT INTO "media" VALUES('N5gqD2XjGw9gmJjBFxzCe0VF','160aa39c3bbb8a6ee2dc69611df86d99dc1e0c34f049d9a18f74dc6e99379ca1',511,'image/gif',NULL,'main','probe',NULL,NULL,NULL,0,1798887767537);
INSERT INTO "media" VALUES('4NkYGibybVlZvv-U5UEe6n56','4322a9cffa670b1c3ce31516e791ccbd157105bfe67120b4cfabb60299ef70a2',10,'text/plain','kept.txt','main','probe',NULL,NULL,NULL,1,1798887767599);
CREATE TABLE media_uses (
    session     TEXT NOT NULL,
    seq         INTEGER NOT NULL,
    media       TEXT NOT NULL REFERENCES media,
    PRIMARY KEY (session, seq, media)
) STRICT, WITHOUT ROWID;
INSERT INTO "media_uses" VALUES('main',19,'N5gqD2XjGw9gmJjBFxzCe0VF');
INSERT INTO "media_uses" VALUES('main',1,'spoKWwFivINU0XPtJBlCUuET');
INSERT INTO "media_uses" VALUES('main',17,'uBxnlB0RyGCIf93IJ4O4JzdG');
INSERT INTO "media_uses" VALUES('main',18,'wMbbNuovPLMWTjxH69HrnVPW');
CREATE TABLE outbox (
    route       TEXT NOT NULL,
    position    INTEGER NOT NULL,
    session     TEXT NOT NULL,
    at          INTEGER NOT NULL,
    delivery_id TEXT NOT NULL,
    message     TEXT NOT NULL,
    status      TEXT NOT NULL,
    attempts    INTEGER NOT NULL DEFAULT 0,
    error       TEXT,
    UNIQUE (route, position)
) STRICT;
CREATE TABLE schedules (
    number      INTEGER PRIMARY KEY AUTOINCREMENT,
    session     TEXT NOT NULL,
    plugin      TEXT NOT NULL,
    id          TEXT NOT NULL,
    job         TEXT NOT NULL,
    payload     TEXT NOT NULL,
    context     TEXT NOT NULL,
    due         INTEGER NOT NULL,
    running     INTEGER NOT NULL DEFAULT 0,
    UNIQUE (session, plugin, id)
) STRICT;
INSERT INTO "schedules" VALUES(1,'main','probe','far','later','[{"ai_behavior":"blind","op":"push_message","parts":[{"text":"The job ran","type":"text"}],"visibility":["chat"]}]','{"depth":0,"user":null,"time_zone":null}',4952487767565,0);
CREATE TABLE served (
    session     TEXT NOT NULL,
    plugin      TEXT NOT NULL,
    PRIMARY KEY (session, plugin)
) STRICT, WITHOUT ROWID;
INSERT INTO "served" VALUES('main','probe');
INSERT INTO "served" VALUES('other','probe');
CREATE TABLE sessions (
    id          TEXT PRIMARY KEY,
    epoch       TEXT NOT NULL,
    title       TEXT,
    created_at  INTEGER NOT NULL,
    updated_at  INTEGER NOT NULL,
    last_seq    INTEGER NOT NULL DEFAULT 0,
    -- The latest reply. reply_seq is last_seq when its first attempt began, and outcome is null while it runs.
    reply_id    TEXT,
    attempt     INTEGER,
    reply_seq   INTEGER NOT NULL DEFAULT 0,
    outcome     TEXT,
    error       TEXT
) STRICT, WITHOUT ROWID;
INSERT INTO "sessions" VALUES('main','9PsFsb1fHulsFDXmchDPeiXz','Try each policy',1798887767360,1798887767542,19,'4f0a7374844d4d5a',2,8,'completed',NULL);
INSERT INTO "sessions" VALUES('other','koaAzX2_V6--WmGuFefci8zj',NULL,1798887767616,1798887767622,1,NULL,NULL,0,NULL,NULL);
CREATE TABLE tokens (
    name        TEXT PRIMARY KEY,
    hash        TEXT NOT NULL UNIQUE,
    session     TEXT,
    plugin      TEXT,
    created_at  INTEGER NOT NULL
) STRICT;
INSERT INTO "tokens" VALUES('guest','80f79ced5fe0c1b6f1431f1061bc16d12d5f71c34dfad71ff5e666bdd55ccb4e','main',NULL,1798887767659);
CREATE TABLE usage (
    plugin      TEXT PRIMARY KEY,
    kv_bytes    INTEGER NOT NULL DEFAULT 0,
    schedules   INTEGER NOT NULL DEFAULT 0
) STRICT, WITHOUT ROWID;
INSERT INTO "usage" VALUES('probe',149,1);
CREATE UNIQUE INDEX history_order ON history (session, seq);
CREATE INDEX history_delivery ON history (delivery_id);
CREATE UNIQUE INDEX history_client ON history (session, client_id) WHERE client_id IS NOT NULL;
CREATE INDEX events_session ON events (session, id);
CREATE INDEX events_delivery ON events (delivery_id) WHERE delivery_id IS NOT NULL;
CREATE INDEX outbox_queued ON outbox (route, position) WHERE status = 'queued';
CREATE INDEX outbox_delivery ON outbox (delivery_id);
CREATE INDEX outbox_session ON outbox (session);
CREATE INDEX media_hash ON media (hash);
CREATE INDEX media_session ON media (session, created_at);
CREATE INDEX media_kept ON media (plugin, size) WHERE kept;
CREATE INDEX media_users ON media_uses (media);
CREATE INDEX schedules_due ON schedules (plugin, due) WHERE NOT running;
CREATE TRIGGER kv_added AFTER INSERT ON kv BEGIN
    INSERT INTO usage (plugin, kv_bytes) VALUES (new.plugin, octet_length(new.key) + length(new.value) + 64)
    ON CONFLICT DO UPDATE SET kv_bytes = kv_bytes + excluded.kv_bytes;
END;
CREATE TRIGGER kv_changed AFTER UPDATE ON kv WHEN length(new.value) != length(old.value) BEGIN
    UPDATE usage SET kv_bytes = kv_bytes + length(new.value) - length(old.value) WHERE plugin = new.plugin;
END;
CREATE TRIGGER kv_removed AFTER DELETE ON kv BEGIN
    UPDATE usage SET kv_bytes = kv_bytes - octet_length(old.key) - length(old.value) - 64 WHERE plugin = old.plugin;
END;
CREATE TRIGGER schedule_added AFTER INSERT ON schedules BEGIN
    INSERT INTO usage (plugin, schedules) VALUES (new.plugin, 1) ON CONFLICT DO UPDATE SET schedules = schedules + 1;
END;
CREATE TRIGGER schedule_removed AFTER DELETE ON schedules BEGIN
    UPDATE usage SET schedules = schedules - 1 WHERE plugin = old.plugin;
END;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('schedules',1);
COMMIT;
