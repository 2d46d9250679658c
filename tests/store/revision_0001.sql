-- checkpoint 5:84baefaf5466f9b9f3244e1bd0cfedab2af429cff4623b108aa1ed646e6eecca
-- A case base as revision 0001 wrote it. Never regenerate it: it pins the format.
BEGIN TRANSACTION;
CREATE TABLE attributions (
	id INTEGER NOT NULL, 
	salt BLOB NOT NULL, 
	record INTEGER NOT NULL, 
	body TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "attributions" VALUES(5,X'EBC2CFD403D0148086CDAEB74DBD4DF2',1,'{"values":{"duration_months":0.2238298477076178,"amount":0.12916910197275155,"age":-0.0031771367667661997,"sex":-0.009643329988281466,"savings":0.00045098885474434067,"purpose":-0.0038026345019834297,"housing":0.011351943561390906,"telephone":-0.007867490956842901},"scale":"probability","reference":{"name":"training rows","rows":100},"baseline":0.35,"residual":0.0,"faithfulness":0.9,"explainers":[{"name":"shap","weight":0.5,"values":{"duration_months":0.26036898568393313,"amount":0.12941126075555479,"age":-0.002899884364496332,"sex":-0.0106300517295126,"savings":0.00047234209404347846,"purpose":-0.0034231412242389262,"housing":0.013212510110287984,"telephone":-0.009386815103571432},"faithfulness":0.9430651707989769,"support":1.0,"robustness":null},{"name":"lime","weight":0.3,"values":{"duration_months":0.2598365450836502,"amount":0.11935987478140521,"age":-0.003469219525793163,"sex":-0.011181781677416102,"savings":0.0004841787358427029,"purpose":-0.003760262073442997,"housing":0.009538816621335114,"telephone":-0.007660329961133732},"faithfulness":0.8832660920331404,"support":1.0,"robustness":null},{"name":"occlusion","weight":0.2,"values":{"duration_months":0.26080752816673847,"amount":0.1532775521726381,"age":-0.0031479195330899865,"sex":-0.011052451660880343,"savings":0.00040778273528882335,"purpose":-0.004266598237609331,"housing":0.011573076260839161,"telephone":-0.006338181945097969},"faithfulness":0.9159114059211863,"support":1.0,"robustness":null}],"skipped":[]}');
CREATE TABLE blobs (
	id INTEGER NOT NULL, 
	salt BLOB NOT NULL, 
	blob_key TEXT NOT NULL, 
	content BLOB NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "blobs" VALUES(11,X'721F69D930AB5E37B15E2B53749FD1F7','image',X'706978656C73');
CREATE TABLE casebase_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT casebase_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "casebase_version" VALUES('0001');
CREATE TABLE counterfactuals (
	id INTEGER NOT NULL, 
	salt BLOB NOT NULL, 
	record INTEGER NOT NULL, 
	role TEXT NOT NULL, 
	body TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "counterfactuals" VALUES(6,X'07ED2D23F58E032686F91ACC156BC7E4',1,'option','{"changes":{"duration_months":6},"prediction":{"outcome":"good","score":0.56},"method":"reused","distance":0.11,"stability":0.9,"support":1.0}');
INSERT INTO "counterfactuals" VALUES(7,X'0680A4D8B70FD2885545C6796665547E',1,'option','{"changes":{"amount":6967,"duration_months":9},"prediction":{"outcome":"good","score":0.56},"method":"nice","distance":0.22,"stability":0.9,"support":1.0}');
INSERT INTO "counterfactuals" VALUES(8,X'5D47C66E49D18A5B0ED240D89B1141E4',1,'semifactual','{"changes":{"duration_months":11},"prediction":{"outcome":"bad","score":0.52},"method":"semifactual","distance":0.11,"stability":0.9,"support":1.0}');
INSERT INTO "counterfactuals" VALUES(9,X'F60F973AF686AB2F81E8C2085F8EE9EF',1,'front','{"changes":{"amount":3483},"prediction":{"outcome":"good","score":0.56},"method":"nsga2","distance":0.11,"stability":0.9,"support":1.0}');
CREATE TABLE events (
	id INTEGER NOT NULL, 
	salt BLOB NOT NULL, 
	position INTEGER NOT NULL, 
	created TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	record INTEGER, 
	payload TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "events" VALUES(20,X'9744087CCBBE638C2363BBB837E9C5B2',4,'2027-01-04T03:04:09.934195+00:00','feedback',1,'{"useful":true}');
INSERT INTO "events" VALUES(21,X'F67971B84840386BC5EB8F7D8EA02669',5,'2027-01-04T03:04:09.938997+00:00','erase',NULL,'{"records":1,"references":0,"redacted":0}');
CREATE TABLE instances (
	id INTEGER NOT NULL, 
	salt BLOB NOT NULL, 
	record INTEGER NOT NULL, 
	subject TEXT, 
	created TEXT NOT NULL, 
	origin TEXT NOT NULL, 
	problem INTEGER NOT NULL, 
	question_key TEXT NOT NULL, 
	blobs TEXT NOT NULL, 
	instance TEXT NOT NULL, 
	body TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "instances" VALUES(3,X'1BC4B12A1D89C2F623030A68FF689A64',1,'A-0','2027-01-04T03:04:09.930134+00:00','query',1,'key-0','["image"]','{"duration_months":48,"amount":11611.3616,"age":46,"sex":"female","savings":"rich","purpose":"education","housing":"rent","telephone":true}','{"id":1,"subject":"A-0","created":"2027-01-04T03:04:09.930134+00:00","origin":"query","problem":1,"state":1,"question":{"desired":null,"full":false,"settings":{}},"instance":null,"prediction":null,"goal":"good","attribution":null,"reasons":[{"feature":"duration_months","contribution":0.2238298477076178,"status":"agreed","contested_by":[]},{"feature":"amount","contribution":0.12916910197275155,"status":"agreed","contested_by":[]}],"counterfactuals":2,"no_counterfactual_reason":null,"semifactual":1,"front":1,"search":{"generators":[{"name":"reused","found":3,"distance":0.11,"features":["duration_months"]},{"name":"nice","found":1,"distance":0.22,"features":["amount"]}],"discarded":{},"selection":"neighbours"},"agreement":{"support":1.0,"explainers":0.75,"low":false,"matrix":{"shap":{"shap":1.0,"lime":0.75,"occlusion":0.75},"lime":{"shap":0.75,"lime":1.0,"occlusion":0.75},"occlusion":{"shap":0.75,"lime":0.75,"occlusion":1.0}}},"neighbours":[],"widened":[],"learned":true,"warnings":[],"cost":{"model_calls":4,"model_rows":3100}}');
CREATE TABLE ledger (
	position INTEGER NOT NULL, 
	created TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	last_row INTEGER NOT NULL, 
	last_record INTEGER NOT NULL, 
	last_problem INTEGER NOT NULL, 
	last_erasure INTEGER NOT NULL, 
	last_feedback INTEGER NOT NULL, 
	hash TEXT NOT NULL, 
	erased TEXT, 
	added TEXT NOT NULL, 
	PRIMARY KEY (position)
);
INSERT INTO "ledger" VALUES(1,'2027-01-04T03:04:09.921177+00:00','problem',2,0,1,0,0,'dd0981f1335ded6be83789ab55e369b814d241af86158601423bcfbccbcd330b',NULL,'[["problems","b7de51675c072d7ad87b2f8ff5430adfe91b72a29605fb3a5554eb1e021f3c09"],["reference_rows","f2ecb180d27656a483a3fc9d9a0ac55226a1bb39252f8b2bcec9ecba24ce5611"]]');
INSERT INTO "ledger" VALUES(2,'2027-01-04T03:04:09.930134+00:00','record',11,1,1,0,0,'9d3ed48ba321a602d02a1d65ac33eec98c9b23f806651639b1b7cca5b0e499f9',NULL,'[["instances","a1c1a145950f1f86de36540bb3e9176d9362256389237f11120e0565d08defb6"],["predictions","63581baff04e375d87f9db90e0163643298b4408548e217d7e3ea98f9dcc6ee6"],["attributions","7f94a3f8178f33f3489d110f03d743c4e5579e999f05252b9c1c446e8209b9e8"],["counterfactuals","f7a3ca45f3993ba2576cafe1345f96dd5f9229498db3395569434eaadfa7ba06"],["counterfactuals","3a1309196be73978643dd5ff409de5590acc5e0c15159770b9ecf79c3656a496"],["counterfactuals","bea5420a14ee96cc9e5b34929c790ceaee7efc660ca294765f12645be6d6997c"],["counterfactuals","459daa4ae6d1ebbb67002eb2bf4fe4fa6960f7402505051528882e016def1e7c"],["memberships","62393fdaebe91c4ae79f5481842ce6d9dcd719edf5a87f475187650e47d8272b"],["blobs","fc6b9af227102067d9dfa6cc7c52af601099c247f8ffcc25b114e453cee2c0f6"]]');
INSERT INTO "ledger" VALUES(3,'2027-01-04T03:04:09.930134+00:00','record',19,2,1,0,0,'7bf97f3a1ecf5cbdab8f24dfdc6d052c827781192012cbf0f2bb69f0a080c426',NULL,'[["instances","e798eeea470ab3ab14a0ccf627a7752340af9ff182323052370f23ba297ff892"],["predictions","8123fee556cc407eefaaf60988413f8c32d3e0ad204ba3545d3dff8935187de8"],["attributions","d06d9f71dd41b9bb708c8f7e79c2154199cdfa75f2ee2743594ec690f6321a2f"],["counterfactuals","18f343156b05d65abe038343c143c8eec752faca52d623adde087abf43f9a15c"],["counterfactuals","15a6e0331a4f416f68fdf2cff3573acb8f8df2b58d8bb84540e4fdebc0545f2a"],["counterfactuals","1f3eae32c7a5fec2697ce34185a79a2554c4e7da14ce4ddcb0f8ad04af2df862"],["counterfactuals","92f02ae63248ec87409f897d5f791bf6f337f31f5201a5a76eaea9e7eb629fc0"],["memberships","a73d65aefb7b6ac326e0e09ad6fe0f633c5baa4ed4928933c28aed5cbb91a548"]]');
INSERT INTO "ledger" VALUES(4,'2027-01-04T03:04:09.934195+00:00','event',20,2,1,0,4,'6cd3c1eb33c3ebaf7f6446dfd7ba9c4388a4255597c18113ccbe13fbe4326b6c',NULL,'[["events","e6faa247d042b7c8402e127ffe054b527216a07db7da7cc68d852977a5186666"]]');
INSERT INTO "ledger" VALUES(5,'2027-01-04T03:04:09.938997+00:00','erasure',21,2,1,5,4,'84baefaf5466f9b9f3244e1bd0cfedab2af429cff4623b108aa1ed646e6eecca','{"rows":[[12,19]],"records":[[2,2]]}','[["events","09b73dddeb7722713f89fb5169aa1c0db37c4e0ee361bbc20787d98ab760099f"]]');
CREATE TABLE memberships (
	id INTEGER NOT NULL, 
	salt BLOB NOT NULL, 
	position INTEGER NOT NULL, 
	record INTEGER NOT NULL, 
	problem INTEGER NOT NULL, 
	case_group TEXT NOT NULL, 
	vector BLOB, 
	PRIMARY KEY (id)
);
INSERT INTO "memberships" VALUES(10,X'AFFD38A59BC7B2269B3F2D5126778C2C',2,1,1,'bad',X'82C2593FEB0F233FD7D9023F7A218A3ED09B9D3ED0D3273D80179A3DE064873C');
CREATE TABLE predictions (
	id INTEGER NOT NULL, 
	salt BLOB NOT NULL, 
	record INTEGER NOT NULL, 
	outcome TEXT NOT NULL, 
	score DOUBLE NOT NULL, 
	support DOUBLE, 
	low INTEGER NOT NULL, 
	learned INTEGER NOT NULL, 
	body TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "predictions" VALUES(4,X'8EC9DBE865AE287ECCA11A9F3ADFACBD',1,'"bad"',6.90311289882630574332e-01,1.0,0,1,'{"outcome":"bad","score":0.6903112898826306}');
CREATE TABLE problems (
	id INTEGER NOT NULL, 
	salt BLOB NOT NULL, 
	problem INTEGER NOT NULL, 
	created TEXT NOT NULL, 
	spec TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "problems" VALUES(1,X'6F1D5CCB1292B8E3C37457F84115981C',1,'2027-01-04T03:04:09.921177+00:00','{"target":"credit_risk","seed":0,"policy":{"immutable":["sex","age"]}}');
CREATE TABLE reference_rows (
	id INTEGER NOT NULL, 
	salt BLOB NOT NULL, 
	problem INTEGER NOT NULL, 
	body TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "reference_rows" VALUES(2,X'EBA3569667A463FAA834EF3FFD1AC48A',1,'{"id":0,"subject":"A-10000","instance":{"duration_months":36,"amount":14511.3804,"age":64,"sex":"female","savings":"little","purpose":"education","housing":"own","telephone":true},"output":[0.25,0.75],"label":"good","sampled":true}');
CREATE UNIQUE INDEX ix_problems_problem ON problems (problem);
CREATE UNIQUE INDEX ix_instances_record ON instances (record);
CREATE UNIQUE INDEX ix_predictions_record ON predictions (record);
CREATE UNIQUE INDEX ix_attributions_record ON attributions (record);
CREATE UNIQUE INDEX ix_blobs_blob_key ON blobs (blob_key);
CREATE INDEX ix_ledger_kind ON ledger (kind);
CREATE INDEX ix_reference_rows_problem ON reference_rows (problem);
CREATE INDEX ix_instances_subject ON instances (subject);
CREATE INDEX ix_instances_question_key ON instances (question_key);
CREATE INDEX ix_memberships_record ON memberships (record);
CREATE INDEX ix_events_kind ON events (kind);
CREATE INDEX ix_events_record ON events (record);
CREATE INDEX ix_counterfactuals_record ON counterfactuals (record, role);
CREATE INDEX ix_memberships_group ON memberships (problem, case_group, position);
CREATE TRIGGER ledger_no_update BEFORE update ON ledger FOR EACH ROW BEGIN SELECT RAISE(ABORT, 'the rows of a case base are immutable'); END;
CREATE TRIGGER problems_no_update BEFORE update ON problems FOR EACH ROW BEGIN SELECT RAISE(ABORT, 'the rows of a case base are immutable'); END;
CREATE TRIGGER reference_rows_no_update BEFORE update ON reference_rows FOR EACH ROW BEGIN SELECT RAISE(ABORT, 'the rows of a case base are immutable'); END;
CREATE TRIGGER instances_no_update BEFORE update ON instances FOR EACH ROW BEGIN SELECT RAISE(ABORT, 'the rows of a case base are immutable'); END;
CREATE TRIGGER predictions_no_update BEFORE update ON predictions FOR EACH ROW BEGIN SELECT RAISE(ABORT, 'the rows of a case base are immutable'); END;
CREATE TRIGGER attributions_no_update BEFORE update ON attributions FOR EACH ROW BEGIN SELECT RAISE(ABORT, 'the rows of a case base are immutable'); END;
CREATE TRIGGER counterfactuals_no_update BEFORE update ON counterfactuals FOR EACH ROW BEGIN SELECT RAISE(ABORT, 'the rows of a case base are immutable'); END;
CREATE TRIGGER memberships_no_update BEFORE update ON memberships FOR EACH ROW BEGIN SELECT RAISE(ABORT, 'the rows of a case base are immutable'); END;
CREATE TRIGGER events_no_update BEFORE update ON events FOR EACH ROW BEGIN SELECT RAISE(ABORT, 'the rows of a case base are immutable'); END;
CREATE TRIGGER blobs_no_update BEFORE update ON blobs FOR EACH ROW BEGIN SELECT RAISE(ABORT, 'the rows of a case base are immutable'); END;
CREATE TRIGGER ledger_no_delete BEFORE delete ON ledger FOR EACH ROW BEGIN SELECT RAISE(ABORT, 'the rows of a case base are immutable'); END;
COMMIT;
