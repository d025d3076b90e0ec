name: sustained
description: One writer, flat out, 1 KiB bodies, a consumer, and expiry that keeps 4 GiB
topics: 1
partitionsPerTopic: 16
messageSize: 1024
producers: 1
producerRate: max
subscriptionsPerTopic: 1
consumerPerSubscription: 1
retentionSize: 4GiB
logFileSize: 128MiB
warmup: 2s
duration: 30s
