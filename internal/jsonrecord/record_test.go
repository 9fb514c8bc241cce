package jsonrecord

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestTheShape(t *testing.T) {
	r := Record{"t", 1, 2, 3, nil, []byte("é\"\n\x00"), []Header{{"", []byte{}}, {"\xff", []byte{0, 0xff}}, {"n", nil}}}
	want := `{"topic":"t","partition":1,"offset":2,"timestamp":3,"key":null,"value":"é\"\n\u0000",` +
		`"headers":[{"key":"","value":""},{"key_base64":"/w==","value_base64":"AP8="},{"key":"n","value":null}]}`
	if got := string(r.Append(nil)); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestEveryRecordReadsBack(t *testing.T) {
	field := rapid.OneOf(rapid.Just[[]byte](nil), rapid.SliceOf(rapid.Byte()), rapid.Map(rapid.String(), func(s string) []byte { return []byte(s) }))
	rapid.Check(t, func(t *rapid.T) {
		want := Record{
			"t", rapid.Int32().Draw(t, "partition"), rapid.Int64().Draw(t, "offset"), rapid.Int64().Draw(t, "timestamp"),
			field.Draw(t, "key"), field.Draw(t, "value"), nil,
		}
		for range rapid.IntRange(0, 3).Draw(t, "headers") {
			want.Headers = append(want.Headers, Header{string(field.Draw(t, "key")), field.Draw(t, "value")})
		}
		var got Record
		text, err := json.Marshal(want)
		if err != nil {
			t.Fatal(err)
		}
		if err := json.Unmarshal(text, &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%s gives %#v, %v", text, got, err)
		}
	})
}

func TestRecordsAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string][2][]byte{
		` {"value": "a"} `:                          {nil, []byte("a")},
		`{"key":12345678901234567890,"value":null}`: {[]byte("12345678901234567890"), nil},
		`{"value":{"a": [1.0]},"headers":null}`:     {nil, []byte(`{"a": [1.0]}`)},
		`{"value":null,"value_base64":""}`:          {nil, {}},
		`{"value":"\ud83d\ude00\uFFFD"}`:            {nil, []byte("😀\ufffd")},
	} {
		var got Record
		if err := got.UnmarshalJSON([]byte(text)); err != nil || !reflect.DeepEqual(got, Record{"", -1, -1, -1, want[0], want[1], nil}) {
			t.Errorf("%s gives %#v, %v", text, got, err)
		}
	}
}

func TestRefusals(t *testing.T) {
	for text, want := range map[string]string{
		`{"key":"k"}`:                           "it has no value",
		`null`:                                  "it has no value",
		`{"id":1}`:                              `unknown field "id"`,
		`[{"value":1}]`:                         "a JSON array, not an object",
		`{"value":1}{"value":2}`:                "more follows",
		`{"value":`:                             "unexpected EOF",
		"{\"value\":\"\xe9\"}":                  "not UTF-8",
		`{"value":"\udce9"}`:                    "no character",
		`{"value":"a","value_base64":"YQ=="}`:   "both value and value_base64",
		`{"value_base64":"!"}`:                  "value_base64: illegal",
		`{"value_base64":1}`:                    "value_base64 cannot be a JSON number",
		`{"value":1,"timestamp":"2026-03-01"}`:  "Unix milliseconds",
		`{"value":1,"headers":{"a":"b"}}`:       "must be a list",
		`{"value":1,"headers":[{"value":"b"}]}`: "header 1: it has no key",
	} {
		if err := new(Record).UnmarshalJSON([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", text, err, want)
		}
	}
}
