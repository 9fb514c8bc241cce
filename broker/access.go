package broker

import (
	"math"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/acl"
)

// maxRemembered bounds the topics for which a connection remembers what it may do.
const maxRemembered = 1024

// A policy is the users, ACLs and quotas in force. It keeps its pointer until they change.
type policy struct {
	*meta.Security
	authorizer *acl.Authorizer // nil while security is off
	// sealedPasswords has, by user, a cheap hash of the password that the HTTP port last found right.
	sealedPasswords sync.Map
}

func (b *Broker) policyOf(im *meta.Image) *policy {
	if served := b.served.Load(); served != nil && served.policy.Security == im.Security() {
		return served.policy
	}
	p := &policy{Security: im.Security()}
	if settings := &b.settings.Security; settings.On {
		supers := append([]string{brokerPrincipal}, settings.SuperUsers...)
		for name, u := range p.Users {
			if u.Super {
				supers = append(supers, acl.UserPrefix+name)
			}
		}
		p.authorizer = acl.NewAuthorizer(p.ACLs, supers, settings.OpenIfNoACL)
	}
	return p
}

// An access is what one client may do.
type access struct {
	acl.Subject
	*policy
	broker *Broker

	// What Produce and Fetch have been allowed under this policy.
	topics          map[string]acl.Operations
	transactionalID string
}

// follow takes in the newest policy, and says whether that is news.
func (a *access) follow() bool {
	p := a.broker.served.Load().policy
	if p == a.policy {
		return false
	}
	a.policy, a.topics, a.transactionalID = p, nil, ""
	return true
}

// denialOf is the code that refuses each kind of resource.
var denialOf = map[acl.Kind]error{
	acl.Topic: kerr.TopicAuthorizationFailed, acl.Group: kerr.GroupAuthorizationFailed,
	acl.Cluster: kerr.ClusterAuthorizationFailed, acl.TransactionalID: kerr.TransactionalIDAuthorizationFailed,
}

func (a *access) may(op acl.Operation, kind acl.Kind, name string) bool {
	return a.authorizer.Allowed(a.Subject, kind, name).Has(op)
}

// need is may, as the refusal for a request. It logs the denial, which an operator has no other way to see.
func (a *access) need(op acl.Operation, kind acl.Kind, name string) error {
	if a.may(op, kind, name) {
		return nil
	}
	a.broker.denials.Do(func() {
		a.broker.log.Info("denied", "principal", a.Principal, "host", a.Host, "operation", op, "resource_type", kind, "name", name[:min(len(name), acl.MaxNameBytes)])
	})
	return denialOf[kind]
}

func (a *access) mayOnCluster(op acl.Operation) bool { return a.may(op, acl.Cluster, acl.ClusterName) }
func (a *access) needOnCluster(op acl.Operation) error {
	return a.need(op, acl.Cluster, acl.ClusterName)
}

// needOnTopic is need for a topic that goes by its id if byID is set. An id that this broker has not
// heard of is refused here, since another might know it.
func (a *access) needOnTopic(op acl.Operation, name string, id meta.TopicID, byID bool) error {
	if byID {
		t := a.broker.image().TopicByID(id)
		if t == nil {
			return kerr.UnknownTopicID
		}
		name = t.Name
	}
	return a.need(op, acl.Topic, name)
}

// findTopic is the broker's, for Produce and Fetch. A topic that the client may not use is not found,
// whether or not it exists.
func (a *access) findTopic(op acl.Operation, name string, id meta.TopicID, byID bool) topicRef {
	ref := a.broker.findTopic(name, id, byID)
	if a.authorizer == nil || ref.topic != nil && a.remembered(ref.topic.Name).Has(op) {
		return ref
	}
	// The copy keeps the name on the stack of a caller that is never refused.
	if err := a.needOnTopic(op, strings.Clone(name), id, byID); err != nil {
		return topicRef{unknown: err}
	}
	return ref
}

func (a *access) remembered(topic string) acl.Operations {
	allowed, ok := a.topics[topic]
	if !ok {
		if a.topics == nil || len(a.topics) >= maxRemembered {
			a.topics = map[string]acl.Operations{}
		}
		allowed = a.authorizer.Allowed(a.Subject, acl.Topic, topic)
		a.topics[topic] = allowed
	}
	return allowed
}

// needToProduceAs is needAsProducer for Produce, whose id is nil outside a transaction.
func (a *access) needToProduceAs(id []byte) error {
	if a.authorizer == nil || id == nil || len(id) > 0 && string(id) == a.transactionalID {
		return nil
	}
	name := string(id)
	err := a.needAsProducer(name)
	if err == nil {
		a.transactionalID = name
	}
	return err
}

// narrow takes from a reply's set of authorized operations those that the client may not do.
func (a *access) narrow(operations *int32, kind acl.Kind, name string) {
	if *operations != math.MinInt32 { // which says that it has not asked
		*operations &= int32(a.authorizer.Allowed(a.Subject, kind, name))
	}
}
