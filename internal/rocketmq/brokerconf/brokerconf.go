// Package brokerconf reads a RocketMQ broker's broker.conf, for the settings that
// its store folder does not record.
package brokerconf

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/magiconair/properties"
)

const maxFileBytes = 1 << 20

// Settings are the keys of one broker.conf. A nil *Settings has no keys.
type Settings struct {
	path   string
	values map[string]string
}

// The keys that hold true or false, and that the checks depend on.
const (
	keyControllerMode = "enableControllerMode"
	keyDuplication    = "duplicationEnable"
	keyDLedger        = "enableDLegerCommitLog" // RocketMQ spells it so
	keyMultiDispatch  = "enableMultiDispatch"
)

var settingName = regexp.MustCompile(`^[a-z][A-Za-z0-9]*$`)

// Read loads the Java properties file at path.
func Read(path string) (*Settings, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return nil, err
	}
	return parse(path, data)
}

func parse(path string, data []byte) (*Settings, error) {
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", path, maxFileBytes>>20)
	}
	if at := bytes.IndexByte(data, 0); at >= 0 {
		return nil, fmt.Errorf("%s has a zero at byte %d, so it is not text that a broker reads; if it is UTF-16, save it as UTF-8", path, at)
	}
	// Java continues a line after a backslash and CRLF, and the library only after LF.
	data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	loaded, err := loader.LoadBytes(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	// Nearly any text is a valid properties file, and one without settings would
	// vouch for RocketMQ's defaults. So a wrong file must not get through.
	if loaded.Len() > 0 && !slices.ContainsFunc(loaded.Keys(), settingName.MatchString) {
		return nil, fmt.Errorf("%s is no broker.conf: it has no line such as brokerName=broker-a", path)
	}
	s := &Settings{path: path, values: loaded.Map()}
	return s, s.validate()
}

func (s *Settings) validate() error {
	for _, key := range []string{keyControllerMode, keyDuplication, keyDLedger, keyMultiDispatch} {
		value, _ := s.Get(key)
		if value != "" && !strings.EqualFold(value, "true") && !strings.EqualFold(value, "false") {
			return s.ignoredByBroker(key, "true or false")
		}
	}
	if role := s.text("brokerRole"); !slices.Contains([]string{"", "ASYNC_MASTER", "SYNC_MASTER", "SLAVE"}, role) {
		return s.ignoredByBroker("brokerRole", "ASYNC_MASTER, SYNC_MASTER or SLAVE")
	}
	return nil
}

// ignoredByBroker is the error for a value that the broker cannot parse. It then
// silently keeps its default, and we cannot know which of the two the user meant.
func (s *Settings) ignoredByBroker(key, want string) error {
	return fmt.Errorf("%s: %s is %q, and must be %s with nothing after it, not even a space or a comment. "+
		"The broker ignores such a line and uses its default: remove the line if that is what it has run with", s.path, key, s.values[key], want)
}

// Get returns a key's value as it was typed, and whether the file has the key.
func (s *Settings) Get(key string) (value string, found bool) {
	if s == nil {
		return "", false
	}
	value, found = s.values[key]
	return value, found
}

// text returns a string setting, which is the only kind that the broker trims.
func (s *Settings) text(key string) string {
	value, _ := s.Get(key)
	return strings.TrimSpace(value)
}

func (s *Settings) isTrue(key string) bool { return strings.EqualFold(s.text(key), "true") }

// Role is a broker's part in replication.
type Role string

// The roles. The empty Role means that it is not known.
const (
	Master Role = "master"
	Slave  Role = "slave"

	// ControllerReplica indexes a record only once its group has confirmed it.
	// A controller may make it master or slave at any time.
	ControllerReplica Role = "controller-replica"
)

// Role returns the broker's role.
func (s *Settings) Role() Role {
	switch {
	case s == nil:
		return ""
	case s.isTrue(keyControllerMode) || s.isTrue(keyDuplication):
		return ControllerReplica
	case s.text("brokerRole") == "SLAVE":
		return Slave
	}
	return Master
}

// SkipsLightQueues reports whether the broker is known to write no entries for light message queues.
func (s *Settings) SkipsLightQueues() bool { return s != nil && !s.isTrue(keyMultiDispatch) }

// OtherFormat says why the broker's folder is in a format that we do not read, or returns "".
func (s *Settings) OtherFormat() string {
	switch {
	case s.isTrue(keyDLedger):
		return s.path + " turns on DLedger, whose framing this tool does not read"
	case strings.EqualFold(s.text("storeType"), "defaultRocksDB"):
		return s.path + " keeps the queues in RocksDB, and this tool reads only queues that are kept in plain files"
	}
	return ""
}
