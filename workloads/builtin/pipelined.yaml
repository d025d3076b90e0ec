name: pipelined
description: One writer with 256 appends in flight, flat out, 1 KiB bodies
topics: 1
partitionsPerTopic: 16
messageSize: 1024
producers: 1
inFlight: 256
producerRate: max
logFileSize: 128MiB
warmup: 2s
duration: 2s
