// Package wiretest makes requests of any API and version, for tests that go through them all,
// and damages bytes for fuzzers.
package wiretest

import (
	"iter"
	"reflect"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Populated returns a request in which every array has one item, so that all fields are encoded.
func Populated(key kmsg.Key, version int16) kmsg.Request {
	req := key.Request()
	req.SetVersion(version)
	eachArray(reflect.ValueOf(req).Elem(), func(array reflect.Value) bool {
		array.Set(reflect.MakeSlice(array.Type(), 1, 1))
		return true
	})
	return req
}

// Bloated yields a Populated request once for each array that the version has, with n default items
// in that array. Each is valid until the next.
func Bloated(key kmsg.Key, version int16, n int) iter.Seq[kmsg.Request] {
	return func(yield func(kmsg.Request) bool) {
		req := Populated(key, version)
		eachArray(reflect.ValueOf(req).Elem(), func(array reflect.Value) bool {
			one, size := array.Slice(0, 1), len(req.AppendTo(nil))
			defer array.Set(one)
			array.Set(reflect.Append(one, one.Index(0)))
			if array.Type().Elem().Kind() == reflect.Uint8 || len(req.AppendTo(nil)) == size {
				return true
			}
			array.Set(reflect.MakeSlice(array.Type(), n, n))
			for i := range n {
				if item, ok := array.Index(i).Addr().Interface().(interface{ Default() }); ok {
					item.Default()
				}
			}
			return yield(req)
		})
	}
}

// eachArray visits the arrays in v, each before those in its first item, until visit returns false.
func eachArray(v reflect.Value, visit func(reflect.Value) bool) bool {
	switch {
	case !v.CanSet():
	case v.Kind() == reflect.Slice:
		return visit(v) && eachArray(v.Index(0), visit)
	case v.Kind() == reflect.Struct:
		for i := range v.NumField() {
			if !eachArray(v.Field(i), visit) {
				return false
			}
		}
	}
	return true
}
