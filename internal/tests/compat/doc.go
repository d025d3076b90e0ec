// Package compat holds the tests that need the Java peers: above all, that
// refstore and real RocketMQ can take over each other's folders. They run when
// $COMMITLAB_PEERS names the folder with the built drivers. The tests that start a
// whole broker run under `make broker-start`.
package compat
