package broker

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/internal/refusal"
)

func errorCode(err error) int16 { return refusal.Code(err) }

// errorMessage returns the text of err for a client, which is nil for nil.
func errorMessage(err error) *string {
	if err == nil {
		return nil
	}
	return new(err.Error())
}

// errorCodeFor is errorCode for a client that may be too old to know KAFKA_STORAGE_ERROR.
// Such a client gets another code on which it tries again.
func errorCodeFor(err error, knowsStorageError bool) int16 {
	if !knowsStorageError && errors.Is(err, kerr.KafkaStorageError) {
		return kerr.NotLeaderForPartition.Code
	}
	return errorCode(err)
}
