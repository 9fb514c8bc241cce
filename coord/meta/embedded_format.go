package meta

import (
	"bytes"
	"errors"
	"path"

	"go.etcd.io/bbolt"
)

// checkFormats refuses a file that has a node of a newer format, or that keeps its nodes in another
// way. It cannot be left to Load, since to open the store is to write to it.
func checkFormats(tx *bbolt.Tx) error {
	bucket := tx.Bucket(bucketName)
	if bucket == nil {
		return tx.ForEach(func([]byte, *bbolt.Bucket) error { return ErrNewerFormat })
	}
	known := append(bytes.TrimSuffix(encode(current), []byte("}")), ',')
	return bucket.ForEach(func(key, value []byte) error {
		data := value[min(nodeHeaderBytes, len(value)):]
		if bytes.HasPrefix(data, known) {
			return nil
		}
		parent, name, _ := bytes.Cut(key, []byte{0})
		if err := decode(path.Join(string(parent), string(name)), Node{Exists: true, Data: data}, new(header)); errors.Is(err, ErrNewerFormat) {
			return err
		}
		return nil
	})
}
