package verify

// These are the classes that RocketMQ 5.3.3 parses its tables into.
var (
	javaInt  = integerOf(32)
	javaLong = integerOf(64)

	versionShape = classOf(fields{"stateversion": javaLong, "timestamp": javaLong, "counter": javaLong})
	offsetsShape = tableOf(numberedTableOf(javaLong))

	topicShape = classOf(fields{
		"readqueuenums": javaInt, "writequeuenums": javaInt, "perm": javaInt, "topicsysflag": javaInt,
		"topicfiltertype": enumOf("SINGLE_TAG", "MULTI_TAG"), "order": javaBoolean, "attributes": attributes,
	})
	mappingShape = classOf(fields{
		"totalqueues": javaInt, "epoch": javaLong, "dirty": javaBoolean, "curridmap": numberedTableOf(javaInt),
		"hostedqueues": numberedTableOf(listOf(classOf(fields{
			"gen": javaInt, "queueid": javaInt, "logicoffset": javaLong, "startoffset": javaLong,
			"endoffset": javaLong, "timeofstart": javaLong, "timeofend": javaLong,
		}))),
	})
	groupShape = classOf(fields{
		"consumeenable": javaBoolean, "consumefromminenable": javaBoolean, "consumebroadcastenable": javaBoolean,
		"consumemessageorderly": javaBoolean, "notifyconsumeridschangedenable": javaBoolean,
		"retryqueuenums": javaInt, "retrymaxtimes": javaInt, "groupsysflag": javaInt, "consumetimeoutminute": javaInt,
		"brokerid": javaLong, "whichbrokerwhenconsumeslowly": javaLong, "attributes": attributes,
		"subscriptiondataset": listOf(classOf(fields{"version": javaLong})),
		"groupretrypolicy": classOf(fields{
			"type":                   enumOf("EXPONENTIAL", "CUSTOMIZED"),
			"exponentialretrypolicy": classOf(fields{"initial": javaLong, "max": javaLong, "multiplier": javaLong}),
			"customizedretrypolicy":  classOf(fields{"next": listOf(javaLong)}),
		}),
	})
	filterShape = classOf(fields{
		"borntime": javaLong, "deadtime": javaLong, "clientversion": javaLong,
		"bloomfilterdata": classOf(fields{"bitpos": listOf(javaInt), "bitnum": javaInt}),
	})
	orderShape = classOf(fields{
		"poptime": javaLong, "i": javaLong, "o": listOf(javaLong), "l": javaLong, "cm": javaLong,
		"ot": mapOf(keyOf(javaLong), javaLong), "oc": mapOf(keyOf(javaLong), javaInt),
	})
)

// tableShapes has the shape of each table that can keep a broker from starting.
var tableShapes = map[string]shape{
	"topics.json":            classOf(fields{"dataversion": versionShape, "topicconfigtable": notNull(tableOf(topicShape))}),
	"topicQueueMapping.json": classOf(fields{"dataversion": versionShape, "topicqueuemappinginfomap": notNull(tableOf(mappingShape))}),
	"subscriptionGroup.json": classOf(fields{
		"dataversion": versionShape, "subscriptiongrouptable": notNull(tableOf(groupShape)), "forbiddentable": tableOf(tableOf(javaInt)),
	}),
	"consumerOffset.json":    classOf(fields{"dataversion": versionShape, "offsettable": offsetsShape}),
	"lmqConsumerOffset.json": classOf(fields{"dataversion": versionShape, "offsettable": offsetsShape, "lmqoffsettable": tableOf(javaLong)}),
	"delayOffset.json":       classOf(fields{"dataversion": versionShape, "offsettable": numberedTableOf(javaLong)}),
	"consumerFilter.json":    classOf(fields{"filterdatabytopic": tableOf(classOf(fields{"groupfilterdata": tableOf(filterShape)}))}),
	"consumerOrderInfo.json": classOf(fields{"table": tableOf(numberedTableOf(orderShape))}),
	"timermetrics": classOf(fields{
		"dataversion": versionShape, "timingcount": notNull(tableOf(classOf(fields{"count": javaLong, "timestamp": javaLong}))),
	}),
}
