package jsonrecord

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

// A pair is the key and value of a record or of a header, as given. A field that is left out is nil.
type pair struct {
	Key         json.RawMessage `json:"key"`
	KeyBase64   *string         `json:"key_base64"`
	Value       json.RawMessage `json:"value"`
	ValueBase64 *string         `json:"value_base64"`
}

// UnmarshalJSON reads one object. Only the value is required, so that no slip makes a tombstone: a
// partition, offset or timestamp that is left out is -1. A key or value that is JSON other than
// a string or null stands for its own text. Unknown fields are refused. r keeps no part of data.
func (r *Record) UnmarshalJSON(data []byte) (err error) {
	if !utf8.Valid(data) {
		return errors.New("it is not UTF-8: convert the text, or give bytes as value_base64")
	}
	in := struct {
		pair
		Topic     string `json:"topic"`
		Partition int32  `json:"partition"`
		Offset    int64  `json:"offset"`
		Timestamp int64  `json:"timestamp"`
		Headers   []pair `json:"headers"`
	}{Partition: -1, Offset: -1, Timestamp: -1}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&in); err != nil {
		return reword(err)
	} else if len(bytes.TrimSpace(data[decoder.InputOffset():])) > 0 {
		return errors.New("more follows the object")
	}
	*r = Record{Topic: in.Topic, Partition: in.Partition, Offset: in.Offset, Timestamp: in.Timestamp}
	if r.Key, r.Value, err = in.decode(); err != nil {
		return err
	}
	for i, h := range in.Headers {
		key, value, err := h.decode()
		if err == nil && key == nil {
			err = errors.New("it has no key")
		}
		if err != nil {
			return fmt.Errorf("header %d: %w", i+1, err)
		}
		r.Headers = append(r.Headers, Header{string(key), value})
	}
	return nil
}

// reword keeps Go's types out of an error.
func reword(err error) error {
	mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case !ok:
		return errors.New(strings.TrimPrefix(err.Error(), "json: "))
	case mismatch.Field == "":
		return fmt.Errorf("it is a JSON %s, not an object", mismatch.Value)
	case mismatch.Field == "headers":
		return errors.New(`headers must be a list such as [{"key":"a","value":"b"}]`)
	case mismatch.Field == "timestamp":
		return errors.New("timestamp must be a whole number of Unix milliseconds")
	}
	return fmt.Errorf("%s cannot be a JSON %s", strings.ReplaceAll(mismatch.Field, "pair.", ""), mismatch.Value)
}

func (p pair) decode() (key, value []byte, err error) {
	if p.Value == nil && p.ValueBase64 == nil {
		return nil, nil, errors.New(`it has no value: write "value":null if that is meant`)
	}
	if key, err = decodeField("key", p.Key, p.KeyBase64); err == nil {
		value, err = decodeField("value", p.Value, p.ValueBase64)
	}
	return key, value, err
}

func decodeField(name string, raw json.RawMessage, encoded *string) ([]byte, error) {
	null := raw == nil || string(raw) == "null"
	switch {
	case encoded != nil && !null:
		return nil, fmt.Errorf("it has both %s and %[1]s_base64", name)
	case encoded != nil:
		b, err := base64.StdEncoding.DecodeString(*encoded)
		if err != nil {
			return nil, fmt.Errorf("%s_base64: %w", name, err)
		}
		return b, nil
	case null:
		return nil, nil
	case raw[0] != '"':
		return raw, nil
	case !bytes.Contains(raw, []byte(`\`)):
		return raw[1 : len(raw)-1], nil
	}
	var text string
	err := json.Unmarshal(raw, &text)
	// Half a surrogate pair becomes U+FFFD with no error.
	if n := strings.Count(text, "\ufffd"); n > 0 && n > bytes.Count(raw, []byte("\ufffd"))+bytes.Count(bytes.ToLower(raw), []byte(`\ufffd`)) {
		return nil, fmt.Errorf(`%s has a \u escape that is no character: give bytes as %[1]s_base64`, name)
	}
	return []byte(text), err
}
