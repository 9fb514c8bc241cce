package broker

import (
	"reflect"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/internal/acl"
)

// A guard applies the ACLs to a request before its handler sees it, on the broker that the client has
// reached. Each row of the table of APIs has one. It runs only while security is on.
type guard func(*access, kmsg.Request) ruling

// A ruling either answers a request, or lets what is left of it through. The zero value lets all through.
type ruling struct {
	refusal kmsg.Response
	// amend, if set, makes the handler's response into the client's.
	amend func(kmsg.Response)
}

func guardOf[Req kmsg.Request](judge func(*access, Req) ruling) guard {
	return func(a *access, req kmsg.Request) ruling { return judge(a, req.(Req)) }
}

// anyClient is the guard of what tells nothing about a resource.
func anyClient(*access, kmsg.Request) ruling { return ruling{} }

// eachPartition stands for the checks of Produce, Fetch, ShareFetch and ShareAcknowledge, which look their topics up by access.findTopic.
var eachPartition = anyClient

// onCluster is the guard of an API that takes one right to the cluster.
func onCluster(op acl.Operation) guard {
	return func(a *access, req kmsg.Request) ruling { return refuseIf(a.needOnCluster(op), req) }
}

// refuseIf refuses a whole request, unless err is nil.
func refuseIf(err error, req kmsg.Request) ruling {
	if err == nil {
		return ruling{}
	}
	resp := req.ResponseKind()
	mirror(reflect.ValueOf(resp).Elem(), reflect.ValueOf(req).Elem(), err, nil)
	resp.SetVersion(req.GetVersion())
	return ruling{refusal: resp}
}

// withhold takes the items that judge refuses out of a request, and has their refusals added to the
// response's list of the given name. A list that was not null stays so.
func withhold[Item any](items *[]Item, list string, judge func(Item) error) ruling {
	var refused []Item
	var errs []error
	*items = slices.DeleteFunc(*items, func(item Item) bool {
		err := judge(item)
		if err != nil {
			refused, errs = append(refused, item), append(errs, err)
		}
		return err != nil
	})
	if refused == nil {
		return ruling{}
	}
	return ruling{amend: func(resp kmsg.Response) {
		for i, item := range refused {
			appendRefusal(reflect.ValueOf(resp).Elem().FieldByName(list), reflect.ValueOf(item), errs[i])
		}
	}}
}

// then adds a step that comes before the ruling's own amendment.
func then[Resp kmsg.Response](r ruling, amend func(Resp)) ruling {
	if r.refusal != nil {
		return r
	}
	return ruling{amend: func(resp kmsg.Response) {
		if amend(resp.(Resp)); r.amend != nil {
			r.amend(resp)
		}
	}}
}

// unlessFailed leaves a response alone that has an error of its own, since a fault of the group comes with no topics.
func unlessFailed(r ruling) ruling {
	return ruling{amend: func(resp kmsg.Response) {
		if r.amend != nil && reflect.ValueOf(resp).Elem().FieldByName("ErrorCode").IsZero() {
			r.amend(resp)
		}
	}}
}

// refusalOf returns the answer to one item of a request.
func refusalOf[Out any](item any, err error) (out Out) {
	mirror(reflect.ValueOf(&out).Elem(), reflect.ValueOf(item), err, echoed)
	return out
}

// Kafka's responses have the shape of their requests, under the same names but for a few.
var (
	echoed  = []string{"Topic", "TopicID", "Partition", "Group", "GroupID", "TransactionalID", "ProducerID", "ResourceType", "ResourceName", "Type", "Name"}
	absent  = []string{"Offset", "StartOffset", "Timestamp", "LowWatermark", "EndOffset", "LeaderEpoch", "ProducerID", "ProducerEpoch"}
	answers = map[string][]string{
		"Topics": {"Topics"}, "Partitions": {"Partitions"}, "Markers": {"Markers"}, "Entries": {"Entries"}, "Entity": {"Entity"},
		"Results": {"Creations", "Filters", "Users"},
	}
)

func appendRefusal(list, item reflect.Value, err error) {
	out := reflect.New(list.Type().Elem()).Elem()
	mirror(out, item, err, echoed)
	list.Set(reflect.Append(list, out))
}

// mirror makes out refuse in, and all that in lists. An in that is a bare number or name goes in the
// first of the fields to copy that can take it.
func mirror(out, in reflect.Value, err error, copied []string) {
	out.Addr().Interface().(interface{ Default() }).Default()
	set := func(name string, value reflect.Value) bool {
		field := out.FieldByName(name)
		fits := field.IsValid() && value.IsValid() && field.Type() == value.Type()
		if fits {
			field.Set(value)
		}
		return fits
	}
	set("ErrorCode", reflect.ValueOf(errorCode(err)))
	set("ErrorMessage", reflect.ValueOf(errorMessage(err)))
	set("Metadata", reflect.ValueOf(new("")))
	set("Configs", reflect.ValueOf([]kmsg.CreateTopicsResponseTopicConfig{}))
	_, keepsZeros := out.Interface().(kmsg.DescribeTransactionsResponseTransactionState)
	_, keepsEpoch := out.Interface().(shareOffsetsOfPartition)
	for _, name := range absent {
		if field := out.FieldByName(name); field.IsValid() && !keepsZeros && (!keepsEpoch || name != "LeaderEpoch") {
			field.SetInt(-1)
		}
	}
	if in.Kind() != reflect.Struct {
		_ = slices.ContainsFunc(copied, func(name string) bool { return set(name, in) })
		return
	}
	for _, name := range copied {
		set(name, in.FieldByName(name))
	}
	for name, sources := range answers {
		for _, source := range sources {
			if list, items := out.FieldByName(name), in.FieldByName(source); list.IsValid() && items.IsValid() {
				for i := range items.Len() {
					appendRefusal(list, items.Index(i), err)
				}
			}
		}
	}
}
