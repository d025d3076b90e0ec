package resultfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
)

// maxFileBytes is far above any real result, and refuses a wrong file quickly.
const maxFileBytes = 256 << 20

// maxObjects bounds memory, since an object of two bytes may decode into hundreds.
const maxObjects = 4 << 20

// Kind returns the kind of the stored file at path.
func Kind(path string) (string, error) {
	_, header, err := load(path)
	return header.Kind, err
}

// Read loads a stored file, which must be of this kind and a known format.
func Read[T any](path, kind string) (T, error) {
	var value T
	data, header, err := load(path)
	if err != nil {
		return value, err
	}
	if header.Kind != kind {
		return value, fmt.Errorf("%s: this is a %q file, and a %q file is needed", path, header.Kind, kind)
	}
	return value, decode(path, data, &value)
}

func load(path string) (data []byte, header Header, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, header, err
	}
	defer file.Close()
	data, err = io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return nil, header, err
	}
	if len(data) > maxFileBytes {
		return nil, header, fmt.Errorf("%s: larger than the limit of %d MiB", path, maxFileBytes>>20)
	}
	if bytes.Count(data, []byte("{")) > maxObjects {
		return nil, header, fmt.Errorf("%s: more than the limit of %d JSON objects", path, maxObjects)
	}
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	if err := decode(path, data, &header); err != nil {
		return nil, header, err
	}
	switch {
	case header.Format < 1:
		return nil, header, fmt.Errorf(`%s: not written by commitlab: it has no "format"`, path)
	case header.Format > Format:
		return nil, header, fmt.Errorf("%s: format %d is newer than format %d, the newest that this commitlab reads", path, header.Format, Format)
	}
	return data, header, nil
}

func decode[T any](path string, data []byte, into *T) error {
	err := json.Unmarshal(data, into)
	if err == nil {
		return nil
	}
	var offset int64
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		offset = syntax.Offset
	} else if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		offset = mismatch.Offset
	} else {
		return fmt.Errorf("%s: %w", path, err)
	}
	return fmt.Errorf("%s:%d: %w", path, 1+bytes.Count(data[:offset], []byte("\n")), err)
}
