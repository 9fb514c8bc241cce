package wire

import (
	"bytes"
	"reflect"
	"sync"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// tagEntries is what a tagged field counts for. kmsg makes a map for those that it does not know.
	tagEntries = 4
	// An item counts once more for each nameBytes of the longest string before its array, since a
	// handler hashes, stores or quotes a topic's or a group's name for each of its partitions.
	nameBytes = 256
)

// CountEntries returns how many items the arrays of a request hold, at every depth, without
// decoding it or allocating. An entry can be one byte in a frame and a hundred once decoded, so
// it is this number, and not the frame's size, that tells what the request will cost.
func CountEntries(key kmsg.Key, version int16, rest []byte) (int, error) {
	l := layoutOf(key, version)
	d := decoder{kbin.Reader{Src: rest}, l.flexible}
	d.skipTags()
	entries := d.walk(l.fields, 0)
	if !d.Ok() {
		return 0, malformed(key.Int16(), version, badField)
	}
	return entries, nil
}

// A layout is as much of a request's form as it takes to skip through it.
type layout struct {
	flexible bool
	fields   []field
}

type field struct {
	kind  fieldKind
	size  int     // of a fixedField
	inner []field // of an arrayField's item, or a nullableField
}

type fieldKind int8

const (
	fixedField fieldKind = iota
	stringField
	bytesField
	arrayField
	nullableField
	tagsField
)

func (d *decoder) walk(fields []field, longest int) (entries int) {
	for _, f := range fields {
		switch f.kind {
		case fixedField:
			d.Span(f.size)
		case stringField:
			if d.flexible { // kmsg takes them at any length
				longest = max(longest, len(d.nullableBytes()))
			} else {
				longest = max(longest, len(d.nullableString()))
			}
		case bytesField:
			d.nullableBytes()
		case arrayField:
			for n := d.length(); n > 0 && d.Ok(); n-- {
				entries += 1 + longest/nameBytes + d.walk(f.inner, longest)
			}
		case nullableField:
			if d.Int8() != -1 {
				entries += d.walk(f.inner, longest)
			}
		case tagsField:
			entries += tagEntries * d.skipTags()
		}
	}
	return entries
}

var layouts sync.Map // by key and version

func layoutOf(key kmsg.Key, version int16) *layout {
	id := [2]int16{key.Int16(), version}
	if l, ok := layouts.Load(id); ok {
		return l.(*layout)
	}
	req := key.Request()
	req.SetVersion(version)
	l := &layout{req.IsFlexible(), probe{req}.structure(reflect.ValueOf(req).Elem(), true)}
	layouts.Store(id, l)
	return l
}

// A probe learns a layout from kmsg, which declares fields in their order on the wire but does not
// say which of them a version has. So it changes one at a time, and watches the encoding. A field
// that is absent changes nothing, and a tagged one adds more than its own size.
type probe struct{ req kmsg.Request }

// structure returns the fields of v. Unless it is known to be present, it is only if one of them is.
func (p probe) structure(v reflect.Value, present bool) (fields []field) {
	for i := range v.NumField() {
		if f := v.Field(i); f.Type() != reflect.TypeFor[kmsg.Tags]() && (v.Addr().Interface() != p.req || v.Type().Field(i).Name != "Version") {
			fields = append(fields, p.value(f)...)
		}
	}
	if present || len(fields) > 0 {
		fields = append(fields, field{kind: tagsField})
	}
	return fields
}

// value returns the fields that v, which has its default, stands for.
func (p probe) value(v reflect.Value) []field {
	t, before := v.Type(), p.req.AppendTo(nil)
	original := reflect.ValueOf(v.Interface())
	defer v.Set(original)
	growth := func(to reflect.Value) int {
		v.Set(to.Convert(t))
		return len(p.req.AppendTo(nil)) - len(before)
	}
	onlyIf := func(present bool, f field) []field {
		if !present {
			return nil
		}
		return []field{f}
	}
	switch {
	case t.Kind() == reflect.Struct:
		return p.structure(v, false)
	case t.Kind() == reflect.String:
		return onlyIf(growth(reflect.ValueOf(v.String()+"x")) == 1, field{kind: stringField})
	case t == reflect.TypeFor[*string]():
		return onlyIf(growth(reflect.ValueOf(new("x"))) == 1, field{kind: stringField})
	case t == reflect.TypeFor[[]byte]():
		return onlyIf(growth(reflect.ValueOf([]byte{0})) == 1, field{kind: bytesField})
	case t.Kind() == reflect.Pointer:
		if growth(defaults(t.Elem(), 1).Index(0).Addr()) == 0 {
			return nil
		}
		return []field{{kind: nullableField, inner: p.structure(v.Elem(), true)}}
	case t.Kind() == reflect.Slice:
		switch two, one := growth(defaults(t.Elem(), 2)), growth(defaults(t.Elem(), 1)); {
		case one == 0 || two != 2*one:
			return nil
		case t.Elem().Kind() == reflect.Struct:
			return []field{{kind: arrayField, inner: p.structure(v.Index(0), true)}}
		}
		return []field{{kind: arrayField, inner: p.value(v.Index(0))}}
	}
	alter(v)
	after := p.req.AppendTo(nil)
	return onlyIf(len(after) == len(before) && !bytes.Equal(after, before), field{kind: fixedField, size: int(t.Size())})
}

// defaults returns a slice of n items that have kmsg's defaults.
func defaults(item reflect.Type, n int) reflect.Value {
	items := reflect.MakeSlice(reflect.SliceOf(item), n, n)
	for i := range n {
		if d, ok := items.Index(i).Addr().Interface().(interface{ Default() }); ok {
			d.Default()
		}
	}
	return items
}

// alter changes a value of a fixed size.
func alter(v reflect.Value) {
	switch {
	case v.Kind() == reflect.Array:
		alter(v.Index(0))
	case v.CanInt():
		v.SetInt(v.Int() ^ 1)
	case v.CanUint():
		v.SetUint(v.Uint() ^ 1)
	case v.CanFloat():
		v.SetFloat(v.Float() + 1)
	default:
		v.SetBool(!v.Bool())
	}
}
