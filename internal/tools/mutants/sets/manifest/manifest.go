package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

const manifestName = "MANIFEST"

// manifest says which segments make up the log, oldest first, and where each
// queue starts. The size of the last segment means nothing.
type manifest struct {
	Segments []listedSegment `json:"segments"`
	Lows     []int64         `json:"lows"`
}

type listedSegment struct {
	ID   int64 `json:"id"`
	Size int64 `json:"size"`
}

func newManifest(segments []*segment, lows []int64) manifest {
	m := manifest{Lows: lows}
	for _, g := range segments {
		m.Segments = append(m.Segments, listedSegment{ID: g.id, Size: g.size})
	}
	return m
}

func loadManifest(dir string) (manifest, error) {
	path := filepath.Join(dir, manifestName)
	raw, err := os.ReadFile(path)
	if err != nil {
		return manifest{}, err
	}
	var m manifest
	data, ok := stripSum(raw)
	if !ok || json.Unmarshal(data, &m) != nil || len(m.Segments) == 0 {
		return manifest{}, fmt.Errorf("%s: %w", path, errDamaged)
	}
	return m, nil
}

// save replaces the manifest durably. After an error, either one may be in force.
func (m manifest) save(dir string) error {
	data, err := json.Marshal(m)
	if err != nil {
		return err
	}
	path := filepath.Join(dir, manifestName)
	temporary := path + ".tmp"
	if err := writeSynced(temporary, addSum(data)); err != nil {
		return err
	}
	if err := os.Rename(temporary, path); err != nil {
		return err
	}
	return syncDir(dir)
}

// writeSynced never reuses a file, since an interrupted rename could have left
// this name on the manifest's own inode.
func writeSynced(path string, data []byte) error {
	if err := removeIfPresent(path); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if _, err := file.Write(data); err != nil {
		return errors.Join(err, file.Close())
	}
	return errors.Join(file.Sync(), file.Close())
}
