package managedresource

import (
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

const discoveryTimeout = 15 * time.Second

// kinds is a RESTMapper with a lock-free cache of known kinds. The underlying mapper holds its lock while it looks up
// an unknown kind, so one tenant's typo would otherwise block the others.
type kinds struct {
	meta.RESTMapper
	build   func() (meta.RESTMapper, error)
	current atomic.Pointer[discovered]
}

type discovered struct {
	mapper meta.RESTMapper
	known  sync.Map
}

func newKinds(config *rest.Config) (*kinds, error) {
	config = rest.CopyConfig(config)
	config.Timeout = discoveryTimeout
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	k := &kinds{build: func() (meta.RESTMapper, error) { return apiutil.NewDynamicRESTMapper(config, httpClient) }}
	k.RESTMapper, err = k.build()
	k.current.Store(&discovered{mapper: k.RESTMapper})
	return k, err
}

// RESTMapping implements meta.RESTMapper.
func (k *kinds) RESTMapping(gk schema.GroupKind, versions ...string) (*meta.RESTMapping, error) {
	d := k.current.Load()
	if len(versions) != 1 {
		return d.mapper.RESTMapping(gk, versions...)
	}
	key := gk.WithVersion(versions[0])
	if known, found := d.known.Load(key); found {
		return known.(*meta.RESTMapping), nil
	}
	mapping, err := d.mapper.RESTMapping(gk, versions...)
	if err == nil {
		d.known.Store(key, mapping)
	}
	return mapping, err
}

// reset clears the discovery cache, since a kind can be removed, or come back with another scope.
func (k *kinds) reset() {
	if mapper, err := k.build(); err == nil {
		k.current.Store(&discovered{mapper: mapper})
	}
}
