package verify

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// The broker parses each table into Java classes, and a value that does not fit its
// field fails the load just as a torn file does. But the parser converts a great deal:
// "6" will do for a number, and 0 for false. So a value is one of three things. It is
// as a broker writes it, or it is one that fastjson 1.2.83 (in RocketMQ 5.3.3) throws on,
// or it is unusual. We read an unusual value as that parser does, and name it as unchecked.

// jsonValue is whatever encoding/json decodes, with numbers as [json.Number].
type jsonValue = any

type jsonObject = map[string]jsonValue

// shape checks a value against a Java type. It returns the value as a broker would write it, or nil for null.
type shape func(t *typeCheck, value jsonValue) (jsonValue, error)

// typeCheck is the state of checking one table.
type typeCheck struct {
	path    []string // the keys that lead to the value at hand
	unusual string   // the path of the first unusual value
}

// conform returns a table in strict JSON with its known fields alone, each of its usual type.
func (t *typeCheck) conform(table shape, text []byte) ([]byte, error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var value jsonValue
	if err := decoder.Decode(&value); err != nil {
		return nil, err
	}
	value, err := table(t, value)
	if err != nil {
		return nil, err
	}
	return json.Marshal(value)
}

func (t *typeCheck) at(key string, s shape, value jsonValue) (jsonValue, error) {
	t.path = append(t.path, key)
	defer func() { t.path = t.path[:len(t.path)-1] }()
	return s(t, value)
}

func (t *typeCheck) refuse(wanted string) (jsonValue, error) {
	return nil, fmt.Errorf("%s is not %s", strings.Join(t.path, "."), wanted)
}

func (t *typeCheck) convert(to jsonValue) (jsonValue, error) {
	if t.unusual == "" {
		t.unusual = strings.Join(t.path, ".")
	}
	return to, nil
}

func isNullText(text string) bool { return text == "" || text == "null" || text == "NULL" }

var zeroFraction = regexp.MustCompile(`\.0*$`)

func integerOf(bits int) shape {
	wanted := fmt.Sprintf("a number of %d bits", bits)
	return func(t *typeCheck, value jsonValue) (jsonValue, error) {
		switch value := value.(type) {
		case nil:
			return t.convert(nil)
		case bool:
			if value {
				return t.convert(1)
			}
			return t.convert(0)
		case json.Number:
			if number, err := strconv.ParseInt(value.String(), 10, bits); err == nil {
				return number, nil
			}
			if bits == 32 && !strings.ContainsAny(value.String(), ".eE") {
				return t.refuse(wanted)
			}
			if number, _ := value.Float64(); math.Abs(number) < math.MaxInt64 {
				return t.convert(int64(number))
			}
			return t.convert(0)
		case string:
			if isNullText(value) {
				return t.convert(nil)
			}
			digits := zeroFraction.ReplaceAllString(strings.ReplaceAll(value, ",", ""), "")
			if number, err := strconv.ParseInt(digits, 10, bits); err == nil {
				return t.convert(number)
			}
		}
		return t.refuse(wanted)
	}
}

func javaBoolean(t *typeCheck, value jsonValue) (jsonValue, error) {
	switch value := value.(type) {
	case bool:
		return value, nil
	case nil, json.Number:
		return t.convert(nil)
	case string:
		if isNullText(value) || slices.Contains([]string{"true", "false", "1", "0", "t", "f", "y", "n"}, strings.ToLower(value)) {
			return t.convert(nil)
		}
	}
	return t.refuse("true or false")
}

// javaString takes anything, as the parser does. No text that we look for comes of a conversion.
func javaString(_ *typeCheck, value jsonValue) (jsonValue, error) {
	text, _ := value.(string)
	return text, nil
}

// enumOf takes a constant by its name or its number. A name that it does not know becomes null.
func enumOf(names ...string) shape {
	return func(t *typeCheck, value jsonValue) (jsonValue, error) {
		switch value := value.(type) {
		case nil:
			return t.convert(nil)
		case string:
			if slices.Contains(names, value) {
				return value, nil
			}
			return t.convert(nil)
		case json.Number:
			if number, err := strconv.Atoi(value.String()); err == nil && number >= 0 && number < len(names) {
				return t.convert(names[number])
			}
		}
		return t.refuse("one of " + strings.Join(names, " and "))
	}
}

// fields are those of a class, by their names in lower case, since the parser disregards case.
type fields map[string]shape

func classOf(known fields) shape {
	return func(t *typeCheck, value jsonValue) (jsonValue, error) {
		object, isObject := value.(jsonObject)
		if list, isList := value.([]jsonValue); value == nil || value == "" || isList && len(list) == 0 {
			return t.convert(nil)
		}
		if !isObject {
			return t.refuse("an object")
		}
		result := jsonObject{}
		for _, key := range slices.Sorted(maps.Keys(object)) {
			field := known[strings.ToLower(key)]
			if field == nil {
				continue
			}
			checked, err := t.at(key, field, object[key])
			if err != nil {
				return nil, err
			}
			result[key] = checked
		}
		return result, nil
	}
}

// notNull is for a value that the broker puts in a concurrent map, or uses as soon as it is parsed.
func notNull(s shape) shape {
	return func(t *typeCheck, value jsonValue) (jsonValue, error) {
		checked, err := s(t, value)
		if err == nil && checked == nil {
			return t.refuse("set")
		}
		return checked, err
	}
}

// tableOf is a concurrent map with text for keys.
func tableOf(values shape) shape { return mapOf(javaString, notNull(values)) }

// numberedTableOf is a concurrent map with integers for keys.
func numberedTableOf(values shape) shape { return mapOf(keyOf(javaInt), notNull(values)) }

func keyOf(integer shape) shape {
	return func(t *typeCheck, key jsonValue) (jsonValue, error) {
		// Keys have been given quotes by now, so those are not unusual.
		number, err := integer(new(typeCheck), key)
		if err != nil || number == nil {
			return t.refuse("a number, as this key must be")
		}
		return number, nil
	}
}

func mapOf(keys, values shape) shape {
	return func(t *typeCheck, value jsonValue) (jsonValue, error) {
		if value == nil {
			return t.convert(nil)
		}
		object, isObject := value.(jsonObject)
		if !isObject {
			return t.refuse("an object")
		}
		if _, refers := object["$ref"]; refers { // the broker writes this for a map that it has written before
			return t.convert(jsonObject{})
		}
		result := make(jsonObject, len(object))
		for _, key := range slices.Sorted(maps.Keys(object)) {
			if key == "@type" {
				continue
			}
			name, err := t.at(key, keys, key)
			if err != nil {
				return nil, err
			}
			result[fmt.Sprint(name)], err = t.at(key, values, object[key])
			if err != nil {
				return nil, err
			}
		}
		return result, nil
	}
}

// attributes is a plain map of texts, which the parser also takes from a list of one map.
func attributes(t *typeCheck, value jsonValue) (jsonValue, error) {
	if list, isList := value.([]jsonValue); isList && len(list) == 1 {
		value, _ = t.convert(list[0])
	}
	return mapOf(javaString, javaString)(t, value)
}

func listOf(items shape) shape {
	return func(t *typeCheck, value jsonValue) (jsonValue, error) {
		list, isList := value.([]jsonValue)
		if !isList {
			return t.convert([]jsonValue{})
		}
		for i, item := range list {
			if _, err := t.at(strconv.Itoa(i), items, item); err != nil {
				return nil, err
			}
		}
		return list, nil
	}
}
