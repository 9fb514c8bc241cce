//go:build e2e

package differential

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/wire/record"
)

// walk visits each number, string, id and run of bytes in a message, with the name of its field.
func walk(field string, v reflect.Value, visit func(field string, v reflect.Value)) {
	switch {
	case v.Kind() == reflect.Pointer:
		if !v.IsNil() {
			walk(field, v.Elem(), visit)
		}
	case v.Kind() == reflect.Struct:
		for f, value := range v.Fields() {
			if f.IsExported() {
				walk(f.Name, value, visit)
			}
		}
	case isList(v):
		for i := range v.Len() {
			walk(field, v.Index(i), visit)
		}
	default:
		visit(field, v)
	}
}

func isList(v reflect.Value) bool {
	return v.Kind() == reflect.Slice && v.Type().Elem().Kind() != reflect.Uint8
}

// succeeded says that an answer has no error code anywhere.
func succeeded(resp any) bool {
	ok := resp != nil
	walk("", reflect.ValueOf(resp), func(field string, v reflect.Value) { ok = ok && (field != "ErrorCode" || v.IsZero()) })
	return ok
}

// show prints a message, or part of one, without the fields that are zero.
func show(v any) string {
	if req, ok := v.(kmsg.Request); ok {
		return kmsg.NameForKey(req.Key()) + showValue(reflect.ValueOf(v))
	}
	return showValue(reflect.ValueOf(v))
}

func showValue(v reflect.Value) string {
	var parts []string
	switch v = reflect.Indirect(v); {
	case !v.IsValid():
		return "nothing"
	case v.Kind() == reflect.Struct:
		for f, value := range v.Fields() {
			if f.IsExported() && !value.IsZero() {
				parts = append(parts, f.Name+":"+showValue(value))
			}
		}
		return "{" + strings.Join(parts, " ") + "}"
	case isList(v):
		for i := range v.Len() {
			parts = append(parts, showValue(v.Index(i)))
		}
		return "[" + strings.Join(parts, " ") + "]"
	case v.Kind() == reflect.String:
		return fmt.Sprintf("%.100q", v.String())
	case v.Kind() == reflect.Slice && record.Batch(v.Bytes()).CheckHeader() == nil:
		b := record.Batch(v.Bytes())
		return fmt.Sprintf("(%d bytes, %v, producer %d/%d/%d, transactional %t)",
			len(b), b.Codec(), b.ProducerID(), b.ProducerEpoch(), b.BaseSequence(), b.IsTransactional())
	case v.Kind() == reflect.Slice || v.Kind() == reflect.Array:
		return fmt.Sprintf("0x%.8x", v.Interface())
	}
	return fmt.Sprint(v)
}
