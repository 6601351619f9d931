PRAGMA user_version = 2;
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
, links TEXT) STRICT;
INSERT INTO "history" VALUES('main',1,1798896540279,'1a2d696da77000024f45335e0','{"delivery_id":"1a2d696da77000024f45335e0","role":"user","kind":"message","at":1798896540279,"blocks":[{"type":"text","text":"Try each policy"},{"type":"image","url":"/media/3VjTPgpL2384Fw0I5ooXXWk3","mime":"image/png","name":"blue.png","size":139}],"fallback_text":"","client_id":"first","user":"Zoë"}',NULL,NULL,'first','persist',1,0,'delivered','{"user":{"blocks":[{"type":"text","text":"Try each policy"},{"type":"image","url":"/media/3VjTPgpL2384Fw0I5ooXXWk3","mime":"image/png","name":"blue.png","size":139}]}}',NULL);
INSERT INTO "history" VALUES('main',2,1798896540283,'1a2d696da7b00010059dee4f0','{"delivery_id":"1a2d696da7b00010059dee4f0","role":"assistant","kind":"message","at":1798896540283,"blocks":[{"type":"text","text":"One moment."}],"fallback_text":"","reply_id":"924a7d98acae77ef","attempt":1}','924a7d98acae77ef',1,NULL,'persist',1,0,'delivered','{"assistant":{"text":"One moment.","calls":[{"id":"firstcall","name":"probe__run","arguments":"{\"steps\": [{\"op\": \"send_text\", \"text\": \"Sent as persist\", \"history_policy\": \"persist\"}, {\"op\": \"send_text\", \"text\": \"Sent as model_hidden\", \"history_policy\": \"model_hidden\"}, {\"op\": \"send_text\", \"text\": \"Sent as transient\", \"history_policy\": \"transient\"}, {\"op\": \"send_text\", \"text\": \"Unseen\", \"visible\": false, \"write_history\": true, \"history_text\": \"For the model alone\"}]}"}],"server":"cec236bbe190"}}',NULL);
INSERT INTO "history" VALUES('main',3,1798896540285,'1a2d696da7d0002e5e050130f','{"delivery_id":"1a2d696da7d0002e5e050130f","role":"assistant","kind":"message","at":1798896540285,"blocks":[{"type":"text","text":"Sent as persist"}],"fallback_text":"","source":"probe","reply_id":"924a7d98acae77ef","attempt":1}','924a7d98acae77ef',1,NULL,'persist',1,0,'delivered','{"sent":{"text":"Sent as persist","failure_text":null}}',NULL);
INSERT INTO "history" VALUES('main',4,1798896540285,'1a2d696da7d0003230b0c491e','{"delivery_id":"1a2d696da7d0003230b0c491e","role":"assistant","kind":"message","at":1798896540285,"blocks":[{"type":"text","text":"Sent as model_hidden"}],"fallback_text":"","source":"probe","reply_id":"924a7d98acae77ef","attempt":1}','924a7d98acae77ef',1,NULL,'model_hidden',1,0,'delivered',NULL,NULL);
INSERT INTO "history" VALUES('main',5,1798896540285,'1a2d696da7d00058aa25a1e3f','{"delivery_id":"1a2d696da7d00058aa25a1e3f","role":"assistant","kind":"message","at":1798896540285,"blocks":[{"type":"text","text":"Unseen"}],"fallback_text":"","source":"probe","reply_id":"924a7d98acae77ef","attempt":1}','924a7d98acae77ef',1,NULL,'persist',0,0,'unrouted','{"sent":{"text":"For the model alone","failure_text":null}}',NULL);
INSERT INTO "history" VALUES('main',6,1798896540285,'1a2d696da7d000683ecacbcc4','{"delivery_id":"1a2d696da7d000683ecacbcc4","role":"system","kind":"message","at":1798896540285,"blocks":[],"fallback_text":"","reply_id":"924a7d98acae77ef","attempt":1}','924a7d98acae77ef',1,NULL,'persist',0,0,'unrouted','{"tool_result":{"round":"1a2d696da7b00010059dee4f0","index":0,"content":"{\"results\":[{\"ok\":{\"delivery_id\":\"1a2d696da7d0002e5e050130f\"}},{\"ok\":{\"delivery_id\":\"1a2d696da7d0003230b0c491e\"}},{\"ok\":{\"delivery_id\":\"1a2d696da7d0004baf14f0142\"}},{\"ok\":{\"delivery_id\":\"1a2d696da7d00058aa25a1e3f\"}}]}","images":[]}}',NULL);
INSERT INTO "history" VALUES('main',7,1798896540287,'1a2d696da7f0007e5115e1136','{"delivery_id":"1a2d696da7f0007e5115e1136","role":"assistant","kind":"message","at":1798896540287,"blocks":[{"type":"text","text":"Done. 猫"}],"fallback_text":"","reply_id":"924a7d98acae77ef","attempt":1}','924a7d98acae77ef',1,NULL,'persist',1,0,'delivered','{"assistant":{"text":"Done. 猫","server":"cec236bbe190"}}',NULL);
INSERT INTO "history" VALUES('main',8,1798896540288,'1a2d696da800008992255ee9f','{"delivery_id":"1a2d696da800008992255ee9f","role":"user","kind":"message","at":1798896540288,"blocks":[{"type":"text","text":"Show me a cat"}],"fallback_text":"","user":"Zoë"}',NULL,NULL,NULL,'persist',1,0,'delivered','{"user":{"blocks":[{"type":"text","text":"Show me a cat"}]}}',NULL);
INSERT INTO "history" VALUES('main',9,1798896540290,'1a2d696da820009862ece5af5','{"delivery_id":"1a2d696da820009862ece5af5","role":"assistant","kind":"message","at":1798896540290,"blocks":[],"fallback_text":"","reply_id":"08c40be16499d647","attempt":1}','08c40be16499d647',1,NULL,'persist',0,1,'unrouted','{"assistant":{"text":"","calls":[{"id":"discarded","name":"probe__run","arguments":"{\"steps\": [{\"op\": \"send_text\", \"text\": \"Retracted send\"}]}"}],"server":"cec236bbe190"}}',NULL);
INSERT INTO "history" VALUES('main',10,1798896540290,'1a2d696da82000a0ebc0bf002','{"delivery_id":"1a2d696da82000a0ebc0bf002","role":"assistant","kind":"message","at":1798896540290,"blocks":[{"type":"text","text":"Retracted send"}],"fallback_text":"","source":"probe","reply_id":"08c40be16499d647","attempt":1}','08c40be16499d647',1,NULL,'persist',1,1,'delivered','{"sent":{"text":"Retracted send","failure_text":null}}',NULL);
INSERT INTO "history" VALUES('main',11,1798896540291,'1a2d696da83000be64e95957f','{"delivery_id":"1a2d696da83000be64e95957f","role":"system","kind":"message","at":1798896540291,"blocks":[],"fallback_text":"","reply_id":"08c40be16499d647","attempt":1}','08c40be16499d647',1,NULL,'persist',0,1,'unrouted','{"tool_result":{"round":"1a2d696da820009862ece5af5","index":0,"content":"{\"results\":[{\"ok\":{\"delivery_id\":\"1a2d696da82000a0ebc0bf002\"}}]}","images":[]}}',NULL);
INSERT INTO "history" VALUES('main',12,1798896540293,'1a2d696da85000c4a0831a753','{"delivery_id":"1a2d696da85000c4a0831a753","role":"assistant","kind":"message","at":1798896540293,"blocks":[{"type":"text","text":"Retracted text"}],"fallback_text":"","reply_id":"08c40be16499d647","attempt":1}','08c40be16499d647',1,NULL,'persist',1,1,'delivered','{"assistant":{"text":"Retracted text","server":"cec236bbe190"}}',NULL);
INSERT INTO "history" VALUES('main',13,1798896540294,NULL,NULL,'08c40be16499d647',1,NULL,'model_hidden',1,0,'delivered',NULL,NULL);
INSERT INTO "history" VALUES('main',14,1798896540295,'1a2d696da87000df95e995d29','{"delivery_id":"1a2d696da87000df95e995d29","role":"assistant","kind":"message","at":1798896540295,"blocks":[],"fallback_text":"","reply_id":"08c40be16499d647","attempt":2}','08c40be16499d647',2,NULL,'persist',0,0,'unrouted','{"assistant":{"text":"","calls":[{"id":"stickered","name":"probe__run","arguments":"{\"steps\": [{\"op\": \"register_tail\", \"registration_id\": \"sticker\", \"parts\": [{\"type\": \"image\", \"file\": \"moving.gif\"}]}]}"}],"server":"cec236bbe190"}}',NULL);
INSERT INTO "history" VALUES('main',15,1798896540297,'1a2d696da89000f2a7bd566c3','{"delivery_id":"1a2d696da89000f2a7bd566c3","role":"system","kind":"message","at":1798896540297,"blocks":[],"fallback_text":"","reply_id":"08c40be16499d647","attempt":2}','08c40be16499d647',2,NULL,'persist',0,0,'unrouted','{"tool_result":{"round":"1a2d696da87000df95e995d29","index":0,"content":"{\"results\":[{\"ok\":{\"status\":\"registered\"}}]}","images":[]}}',NULL);
INSERT INTO "history" VALUES('main',16,1798896540298,'1a2d696da8a00103df71756f1','{"delivery_id":"1a2d696da8a00103df71756f1","role":"assistant","kind":"message","at":1798896540298,"blocks":[{"type":"text","text":"Here it is."}],"fallback_text":"","reply_id":"08c40be16499d647","attempt":2}','08c40be16499d647',2,NULL,'persist',1,0,'delivered','{"assistant":{"text":"Here it is.","server":"cec236bbe190"}}',NULL);
INSERT INTO "history" VALUES('main',17,1798896540297,'1a2d696da89000ed2f5f3ed92','{"delivery_id":"1a2d696da89000ed2f5f3ed92","role":"assistant","kind":"message","at":1798896540297,"blocks":[{"type":"image","url":"/media/Xm-LNM_SzFNAp50xbXA2OfyJ","mime":"image/gif","size":511}],"fallback_text":"","source":"probe","reply_id":"08c40be16499d647","attempt":2,"reply_tail":{"reply_id":"08c40be16499d647","attempt":2,"registration_id":"sticker"}}','08c40be16499d647',2,NULL,'model_hidden',1,0,'delivered',NULL,NULL);
INSERT INTO "history" VALUES('main',18,1798896540306,'1a2d696da92001118d19961d9','{"delivery_id":"1a2d696da92001118d19961d9","role":"assistant","kind":"message","at":1798896540306,"blocks":[{"type":"file","url":"/media/-WyXCbn_iOdS30IQF2kJo9O7","mime":"text/plain","name":"note.txt","size":6}],"fallback_text":"","source":"probe","metadata":{"n":1}}',NULL,NULL,NULL,'persist',1,0,'delivered',NULL,NULL);
INSERT INTO "history" VALUES('main',19,1798896540310,'1a2d696da960012c0c6b2d393','{"delivery_id":"1a2d696da960012c0c6b2d393","role":"system","kind":"message","at":1798896540310,"blocks":[{"type":"text","text":"A push"},{"type":"image","url":"/media/7Gs0JZ4Jcc4TbSRSlHEvhxyb","mime":"image/gif","size":511}],"fallback_text":"","source":"probe"}',NULL,NULL,NULL,'persist',1,0,'delivered','{"push":{"source":"probe","blocks":[{"type":"text","text":"A push"},{"type":"image","url":"/media/7Gs0JZ4Jcc4TbSRSlHEvhxyb","mime":"image/gif","size":511}]}}',NULL);
INSERT INTO "history" VALUES('other',1,1798896540318,'1a2d696da9e00138996d84feb','{"delivery_id":"1a2d696da9e00138996d84feb","role":"assistant","kind":"message","at":1798896540318,"blocks":[{"type":"text","text":"Elsewhere"}],"fallback_text":"","source":"probe"}',NULL,NULL,NULL,'persist',1,0,'unrouted','{"sent":{"text":"Elsewhere","failure_text":null}}',NULL);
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
INSERT INTO "media" VALUES('3VjTPgpL2384Fw0I5ooXXWk3','8b1fda538b502a357f56a610c7e8062cb1c203ee0b4ea327c0df7b80c080cb51',139,'image/png','blue.png','main',NULL,NULL,NULL,NULL,0,1798896540275);
INSERT INTO "media" VALUES('Xm-LNM_SzFNAp50xbXA2OfyJ','160aa39c3bbb8a6ee2dc69611df86d99dc1e0c34f049d9a18f74dc6e99379ca1',511,'image/gif',NULL,'main','probe','08c40be16499d647',NULL,NULL,0,1798896540297);
INSERT INTO "media" VALUES('-WyXCbn_iOdS30IQF2kJo9O7','b1fa9924b90adc1823c54742e77c5b82f566753de45dbce1baa3829dff36bab9',6,'text/plain','note.txt','main','probe',NULL,'Notes',NULL,0,1798896540305);
INSERT INTO "media" VALUES('7Gs0JZ4Jcc4TbSRSlHEvhxyb','160aa39c3bbb8a6ee2dc69611df86d99dc1e0c34f049d9a18f74dc6e99379ca1',511,'image/gif',NULL,'main','probe',NULL,NULL,NULL,0,1798896540310);
INSERT INTO "media" VALUES('H1VPnjyF21Eh1-Yn79MUgrTd','4322a9cffa670b1c3ce31516e791ccbd157105bfe67120b4cfabb60299ef70a2',10,'text/plain','kept.txt','main','probe',NULL,NULL,NULL,1,1798896540315);
CREATE TABLE media_uses (
    session     TEXT NOT NULL,
    seq         INTEGER NOT NULL,
    media       TEXT NOT NULL REFERENCES media,
    PRIMARY KEY (session, seq, media)
) STRICT, WITHOUT ROWID;
INSERT INTO "media_uses" VALUES('main',18,'-WyXCbn_iOdS30IQF2kJo9O7');
INSERT INTO "media_uses" VALUES('main',1,'3VjTPgpL2384Fw0I5ooXXWk3');
INSERT INTO "media_uses" VALUES('main',19,'7Gs0JZ4Jcc4TbSRSlHEvhxyb');
INSERT INTO "media_uses" VALUES('main',17,'Xm-LNM_SzFNAp50xbXA2OfyJ');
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
INSERT INTO "schedules" VALUES(1,'main','probe','far','later','[{"op":"push_message","parts":[{"type":"text","text":"The job ran"}],"visibility":["chat"],"ai_behavior":"blind"}]','{"depth":0,"user":null,"time_zone":null}',4952496540312,0);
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
INSERT INTO "sessions" VALUES('main','HXmuC04RWS99xv_RwPzD9Bdz','Try each policy',1798896540279,1798896540310,19,'08c40be16499d647',2,8,'completed',NULL);
INSERT INTO "sessions" VALUES('other','__mMCB20e34j6-Zli1M46m8y',NULL,1798896540318,1798896540318,1,NULL,NULL,0,NULL,NULL);
CREATE TABLE tokens (
    name        TEXT PRIMARY KEY,
    hash        TEXT NOT NULL UNIQUE,
    session     TEXT,
    plugin      TEXT,
    created_at  INTEGER NOT NULL
) STRICT;
INSERT INTO "tokens" VALUES('guest','1f37d4f1817751737601609e072082bb6e4f249cdce56032c71abca4c7fb7a37','main',NULL,1798896540324);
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
CREATE INDEX history_visible ON history (session, seq) WHERE visible AND NOT retracted;
CREATE INDEX history_context ON history (session, seq) WHERE entry IS NOT NULL AND policy = 'persist' AND NOT retracted;
CREATE INDEX history_retraction ON history (reply_id) WHERE delivery_id IS NULL;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('schedules',1);
COMMIT;
