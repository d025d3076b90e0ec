package disk_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/internal/iohook/feed"
)

func TestAFolderSurvivesJSONAndTheDiskSparsely(t *testing.T) {
	folder := newScript(t).run("mkdir d; mkdir d/ü; create d/a; create empty; truncate d/a 2000000; write d/a 7 2 x; write d/a 1000000 1 y").Live()
	encoded := must(json.Marshal(folder))
	var decoded disk.Folder
	check(json.Unmarshal(encoded, &decoded))
	dir := filepath.Join(t.TempDir(), "new")
	check(decoded.WriteTo(dir))
	if must(disk.ReadFolder(dir)).Hash() != folder.Hash() {
		t.Error("the folder has changed")
	}
	blocks := must(os.Stat(filepath.Join(dir, "d/a"))).Sys().(*syscall.Stat_t).Blocks
	if len(encoded) > 3000 || blocks*512 > 64<<20 {
		t.Errorf("1.5 KiB of data took %d bytes of JSON and %d blocks", len(encoded), blocks)
	}
	if err := decoded.WriteTo(dir); !errors.Is(err, os.ErrExist) {
		t.Errorf("writing over a folder: %v", err)
	}
}

var badFolders = map[string]string{
	`{"files":[{"path":"../a"}]}`:                                                                "not a plain",
	`{"files":[{"path":"/a"}]}`:                                                                  "not a plain",
	`{"dirs":["d/../.."]}`:                                                                       "not a plain",
	`{"symlinks":[{"path":"a","target":"/etc"}]}`:                                                "outside the folder",
	`{"symlinks":[{"path":"a","target":"./.."}]}`:                                                "outside the folder",
	`{"symlinks":[{"path":"a","target":"."},{"path":"b","target":"a/.."}]}`:                      "outside the folder",
	`{"dirs":["d"],"symlinks":[{"path":"d/a","target":"..","from_top":true}]}`:                   "outside the folder",
	`{"dirs":["d"],"symlinks":[{"path":"d/a","target":".."}],"links":[{"path":"b","of":"d/a"}]}`: "outside the folder",
	`{"symlinks":[{"path":"a","target":"."}],"files":[{"path":"a/b"}]}`:                          "not in a directory",
	`{"symlinks":[{"path":"a"}]}`:                                                                "not a plain",
	`{"links":[{"path":"a","of":"../b"}]}`:                                                       "not listed",
	`{"dirs":["d"],"links":[{"path":"a","of":"d"}]}`:                                             "is a directory",
	`{"files":[{"path":"a"}],"modes":{"a":"4755"}}`:                                              "between 000 and 777",
	`{"modes":{"..":"777"}}`:                                                                     "not listed",
	`{"files":[{"path":"a","size":1099511627776,"zeros":[{"length":1099511627776}]}]}`:           "past the limits",
	`{"files":[{"path":"a","size":9,"zeros":[{"length":-1}]}]}`:                                  "outside the file",
	`{"files":[{"path":"a","size":9,"data":[{"bytes":"YQ=="}],"zeros":[{"length":9}]}]}`:         "both as data and as zeros",
	`{"dirs":["."]}`:                                                                                "not a plain",
	`{"files":[{"path":"a\u0000"}]}`:                                                                "not a plain",
	`{"files":[{"path":"a"},{"path":"a/b"}]}`:                                                       "not in a directory",
	`{"dirs":["a"],"files":[{"path":"a"}]}`:                                                         "twice",
	`{"files":[{"path":"a","size":-1}]}`:                                                            "size -1",
	`{"files":[{"path":"a","size":9000000000000000}]}`:                                              "1 TiB",
	`{"files":[{"path":"a","size":1,"data":[{"bytes":"YWI="}]}]}`:                                   "outside the file",
	`{"files":[{"path":"a","size":1,"data":[{"offset":9223372036854775807,"bytes":"YQ=="}]}]}`:      "outside the file",
	`{"files":[{"path":"a","size":9000,"data":[{"offset":5000,"bytes":"YQ=="},{"bytes":"YQ=="}]}]}`: "out of order",
}

func TestBadJSONIsRefused(t *testing.T) {
	for text, want := range badFolders {
		if err := json.Unmarshal([]byte(text), new(disk.Folder)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func FuzzFolderJSON(f *testing.F) {
	f.Add(`{"dirs":["d"],"files":[{"path":"d/a","size":9000,"data":[{"offset":4095,"bytes":"YWI="}]}]}`)
	for text := range badFolders {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var folder, again disk.Folder
		if json.Unmarshal([]byte(text), &folder) != nil {
			return
		}
		for _, path := range append(folder.Files(), folder.Dirs()...) {
			if !filepath.IsLocal(path) {
				t.Errorf("accepted %q", path)
			}
		}
		if err := json.Unmarshal(must(json.Marshal(&folder)), &again); err != nil || again.Digest() != folder.Digest() {
			t.Errorf("the folder does not survive a round trip: %v", err)
		}
	})
}

func TestASyncedFileCanLoseItsNameOnlyUnderPosix(t *testing.T) {
	s := newUnannouncedScript(t)
	path := filepath.Join(s.Dir(), "log")
	check(os.WriteFile(path, []byte("hello"), 0o644))
	s.BeginSync(feed.IDOf(must(os.Stat(path))), feed.Scope{})(true)

	var got string
	for state := range must(s.Observe()).States(disk.Posix, 1) {
		got += fmt.Sprintln(state.Folder().Files(), state.Needs(), state.Losses())
	}
	if want := "[] posix [log: its name never reached the disk]\n[log] linux []\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
