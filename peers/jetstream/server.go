package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"example.com/commitlab/store"
)

const (
	// requestTimeout only ends a wait for an answer that the server dropped.
	requestTimeout = 50 * time.Second
	// apiRequests at once stay far below the number at which the server drops them.
	apiRequests = 32
	// Making or recovering a stream takes time in proportion to the others in its account.
	streamsPerAccount = 500
)

type streams struct {
	settings
	dir     string
	server  *server.Server
	clients map[string][]jetstream.JetStream // by account
	queues  []queueStream
	api     chan struct{} // holds a token for each request under way
}

type queueStream struct {
	name   string // of the stream, and of its one subject
	client jetstream.JetStream
	// Held while an append is sent, which keeps a batch together on the connection.
	sending sync.Mutex
	// Ends, with the cause, once the server has logged that it cannot write the stream.
	writable context.Context
}

func open(config store.Config) (store.Store, error) {
	settings, err := configure(config)
	if err != nil {
		return nil, err
	}
	found, err := os.ReadDir(config.Dir)
	if err != nil {
		return nil, err
	}
	// The limit that makes blocks small would drop messages that are already there.
	settings.smallBlocks = settings.smallBlocks && len(found) == 0
	s := &streams{
		settings: settings, dir: config.Dir, clients: map[string][]jetstream.JetStream{},
		queues: make([]queueStream, config.Queues()), api: make(chan struct{}, apiRequests),
	}
	options := &server.Options{
		DontListen: true, NoSigs: true, MaxPayload: server.MAX_PAYLOAD_MAX_SIZE,
		CustomClientAuthentication: s, AuthTimeout: requestTimeout.Seconds(), WriteDeadline: requestTimeout,
		JetStream: true, StoreDir: config.Dir, SyncAlways: s.syncAlways, SyncInterval: s.syncInterval,
	}
	for queue := 0; queue < len(s.queues); queue += streamsPerAccount {
		options.Accounts = append(options.Accounts, server.NewAccount(accountOf(queue)))
	}
	s.server, err = server.NewServer(options)
	if err != nil {
		return nil, err
	}
	if err := s.start(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func accountOf(queue int) string { return "a" + strconv.Itoa(queue/streamsPerAccount) }

// Check puts a client in the account that it names. Only this process can connect.
func (s *streams) Check(client server.ClientAuthentication) bool {
	account, err := s.server.LookupAccount(client.GetOpts().Username)
	if err == nil {
		client.RegisterUser(&server.User{Account: account})
	}
	return err == nil
}

func (s *streams) start() error {
	logger := &logger{fatal: make(chan error, 1), streamFailed: map[string]context.CancelCauseFunc{}}
	for queue := range s.queues {
		q := &s.queues[queue]
		q.name = "q" + strconv.Itoa(queue)
		q.writable, logger.streamFailed[q.name] = context.WithCancelCause(context.Background())
	}
	s.server.SetLogger(logger, false, false)
	s.server.Start()
	select {
	case err := <-logger.fatal:
		return err
	default:
	}
	for queue := 0; queue < len(s.queues); queue += streamsPerAccount {
		if err := s.join(accountOf(queue)); err != nil {
			return fmt.Errorf("account %s: %w", accountOf(queue), err)
		}
	}
	for queue := range s.queues {
		clients := s.clients[accountOf(queue)]
		s.queues[queue].client = clients[queue%len(clients)]
	}
	return s.declare()
}

// join has the server recover the account's streams, and connects to it.
func (s *streams) join(name string) error {
	account, err := s.server.LookupAccount(name)
	if err != nil {
		return err
	}
	if err := account.EnableJetStream(nil, nil); err != nil {
		return err
	}
	for range s.connections {
		conn, err := nats.Connect("", nats.InProcessServer(s.server), nats.UserInfo(name, ""),
			nats.NoReconnect(), nats.Timeout(requestTimeout), nats.SyncQueueLen(messagesPerRead+1))
		if err != nil {
			return err
		}
		client, err := jetstream.New(conn, jetstream.WithDefaultTimeout(requestTimeout),
			jetstream.WithPublishAsyncTimeout(requestTimeout), jetstream.WithPublishAsyncMaxPending(1<<20))
		if err != nil {
			return err
		}
		s.clients[name] = append(s.clients[name], client)
	}
	// The server subscribes to its API's answers during the first request, and
	// loses those of any request that overtakes it.
	_, err = s.clients[name][0].AccountInfo(context.Background())
	return err
}

// Sync syncs the message blocks from outside, since JetStream has no call for it.
// Under sync_interval=always this matters only for what a recovery found unsynced.
func (s *streams) Sync() error {
	return filepath.WalkDir(s.dir, func(path string, _ fs.DirEntry, err error) error {
		if err == nil && filepath.Ext(path) == ".blk" {
			err = syncFile(path)
		}
		if errors.Is(err, fs.ErrNotExist) { // the server removes purged blocks in the background
			return nil
		}
		return err
	})
}

func syncFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

func (s *streams) Close() error {
	for _, clients := range s.clients {
		for _, client := range clients {
			client.Conn().Close()
		}
	}
	s.server.Shutdown()
	s.server.WaitForShutdown()
	return nil
}
