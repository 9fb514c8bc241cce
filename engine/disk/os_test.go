package disk

import (
	"bytes"
	"errors"
	"path/filepath"
	"testing"
)

func TestWriteOfManyPiecesCanBeMapped(t *testing.T) {
	file, err := OS{}.Create(filepath.Join(t.TempDir(), "f"))
	if err != nil {
		t.Fatal(err)
	}
	pieces := make([][]byte, 2*maxPieces+1)
	for i := range pieces {
		pieces[i] = bytes.Repeat([]byte{byte(i)}, (i+1)%7)
	}
	want := append(make([]byte, 3), bytes.Join(pieces, nil)...)
	err = errors.Join(file.WriteAt(3, pieces...), file.Allocate(1), file.Sync())
	mapping, mapErr := file.Map(int64(len(want)))
	if err := errors.Join(err, mapErr, file.Close()); err != nil {
		t.Fatal(err)
	}
	defer Drop(mapping)
	if !bytes.Equal(mapping.Bytes(), want) {
		t.Error("the file is not the pieces, back to back")
	}
}
