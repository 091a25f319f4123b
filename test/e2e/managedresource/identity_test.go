package managedresource_test

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/daytwo-dev/daytwo/api/espejote/v1alpha1"
	"github.com/daytwo-dev/daytwo/test/harness"
)

const (
	readsSecret = `
context: [{name: secret, resource: {apiVersion: v1, kind: Secret, name: db}}]
triggers: [{name: secret, watchContextResource: {name: secret}}]
`
	copiesSecret = `{ v: std.base64Decode(esp.context().secret[0].data.v) }`
)

func (x *tenant) putSecret(value string) {
	x.Helper()
	x.apply(`{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {v: "` + value + `"}}`)
}

// awaitAccountsSeen waits until the operator's watch has delivered the service accounts that exist so far. Each of
// those events drops the account's cached token. They arrive in order, so it is enough to see a later one take effect.
func (x *tenant) awaitAccountsSeen() {
	x.Helper()
	marker := &corev1.ServiceAccount{ObjectMeta: x.meta("marker")}
	x.create(marker)
	x.resource("marker", "serviceAccountRef: {name: marker}", "null")
	x.awaitReady("marker")
	x.delete(marker)
	x.awaitState("marker", v1alpha1.StateServiceAccountError)
	x.delete(x.mr("marker"))
}

func TestRequestsAreMadeAsTheAccountWithOneToken(t *testing.T) {
	x := newTenant(t)
	x.awaitAccountsSeen()
	mark := harness.Now()
	x.resource("one", watching(""), `cm('one', { names: names(esp.context().inputs) })`)
	x.resource("two", `serviceAccountRef: {name: ""}`, `cm('two')`)
	x.awaitReady("one", "two")
	x.put("a", nil, input)
	x.awaitData("one", data{"names": "a"})

	operator := x.sb.Requests(t, mark).By(x.sb.Operator.User(t)).Where(func(r harness.Request) bool {
		return r.Namespace == x.ns && r.Name != "marker"
	})
	expect(t, "the operator's own requests for ConfigMaps", 0, len(operator.On("configmaps")))
	expect(t, "token requests", 1, len(operator.On("serviceaccounts")))
	for _, request := range x.requests(mark) {
		expect(t, "namespace of "+request.String(), x.ns, request.Namespace)
	}
}

func TestNoAccountSeesDataThroughAnothersWatch(t *testing.T) {
	x := newTenant(t)
	x.putSecret("for-default-only")
	x.grant("default", "secrets", "list", "watch")
	x.resource("allowed", readsSecret, `cm('allowed', `+copiesSecret+`)`)
	x.awaitData("allowed", data{"v": "for-default-only"})

	// One denied account has the same namespace as the allowed account, and the other has the same name.
	x.sb.Account(t, x.ns, "neighbour")
	x.grant("neighbour", "configmaps", everything...)
	x.resource("denied", readsSecret+"serviceAccountRef: {name: neighbour}\ncacheSyncTimeout: 1s",
		`cm('denied', `+copiesSecret+`)`)
	namesake := tenantOf(t, x.sb)
	namesake.resource("denied", strings.Replace(readsSecret, "name: db", "name: db, namespace: "+x.ns,
		1)+"cacheSyncTimeout: 1s", `cm('denied', `+copiesSecret+`)`)
	x.putSecret("still-for-default-only")
	x.awaitData("allowed", data{"v": "still-for-default-only"})
	for _, each := range []*tenant{x, namesake} {
		each.awaitState("denied", v1alpha1.StateControllerStartError, "forbidden")
		expect(t, "outputs", []string{}, each.existing("denied"))
		expect(t, "cached objects", 0, each.metric("espejote_cached_objects", "denied"))
	}
}

func TestPermissionGrantedAfterTheTimeout(t *testing.T) {
	x := newTenant(t)
	x.putSecret("late")
	x.resource("late", readsSecret, `cm('out', `+copiesSecret+`)`)
	x.awaitState("late", v1alpha1.StateWaitingForCacheSync, "grant the account list and watch on secrets")
	expect(t, "events while waiting", 0, len(x.sb.Events(t, x.ns, "late")))

	x.sb.Patch(t, x.mr("late"), `{spec: {cacheSyncTimeout: 100ms}}`)
	x.awaitState("late", v1alpha1.StateControllerStartError, "not synced within 100ms")
	x.awaitEvent("late", "ControllerStartError", "ControllerStartError: ", "forbidden")
	x.grant("default", "secrets", "list", "watch")
	x.awaitReady("late")
	x.awaitData("out", data{"v": "late"})
}

func TestRevokedPermissionStopsTheData(t *testing.T) {
	x := newTenant(t)
	x.putSecret("before")
	binding := x.grant("default", "secrets", "list", "watch")
	x.resource("copy", readsSecret, `cm('out', `+copiesSecret+`)`)
	x.awaitData("out", data{"v": "before"})

	x.delete(binding)
	x.awaitState("copy", v1alpha1.StateControllerStartError, "forbidden")
	x.putSecret("after")
	// Any new RoleBinding makes the operator retry a forbidden watch. The edit then asks for a render from its cache.
	mark := harness.Now()
	x.grant("default", "pods", "get")
	harness.Eventually(t, "a refused watch", func() error {
		refused := x.requests(mark).On("secrets").Where(func(r harness.Request) bool { return r.Forbidden })
		return same(true, len(refused) > 0)
	})
	x.resource("copy", readsSecret, `cm('out', `+copiesSecret+`) // edited`)
	x.awaitState("copy", v1alpha1.StateControllerStartError, "forbidden")
	harness.Must(t, x.hasData("out", data{"v": "before"}))

	x.grant("default", "secrets", "list", "watch")
	x.awaitReady("copy")
	x.awaitData("out", data{"v": "after"})
}

func TestRevokedWritePermissionShowsAtTheNextRender(t *testing.T) {
	x := newTenant(t)
	x.grant("default", "secrets", "get")
	binding := x.grant("default", "secrets", "create", "patch")
	x.resource("pin", `triggers: [{name: tick, interval: 100ms}]`,
		`{ apiVersion: 'v1', kind: 'Secret', metadata: { name: 'out' } }`)
	x.awaitReady("pin")
	x.delete(binding)
	x.awaitState("pin", v1alpha1.StateApplyError, "forbidden")
	x.delete(x.mr("pin"))
}

func TestAccountArrivesGoesAndComesBack(t *testing.T) {
	x := newTenant(t)
	x.grant("robot", "configmaps", everything...)
	x.resource("list", watching("serviceAccountRef: {name: robot}"),
		`cm('out', { names: names(esp.context().inputs) })`)
	x.awaitState("list", v1alpha1.StateServiceAccountError, x.ns+"/robot does not exist")
	x.awaitEvent("list", "ServiceAccountError", "ServiceAccountError: ")
	account := func() *corev1.ServiceAccount { return &corev1.ServiceAccount{ObjectMeta: x.meta("robot")} }
	x.create(account())
	x.awaitReady("list")

	x.delete(account())
	x.awaitState("list", v1alpha1.StateServiceAccountError)
	x.put("a", nil, input)
	x.create(account())
	x.awaitData("out", data{"names": "a"})

	// With no pause in between, the watch has to reconnect with a new token.
	mark := harness.Now()
	x.delete(account())
	x.create(account())
	harness.Eventually(t, "a new watch", func() error {
		return same(true, len(x.sb.Requests(t, mark).By(harness.User(x.ns, "robot")).Where(verb("watch"))) > 0)
	})
	x.put("b", nil, input)
	x.awaitData("out", data{"names": "a,b"})
	x.awaitReady("list")
}

func widgets(group string) string {
	return `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.` + group + `}
spec:
  group: ` + group + `
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`
}

func TestKindArrivesAndGoes(t *testing.T) {
	x := newTenant(t)
	group := x.ns + ".example.com"
	x.grant("default", "widgets."+group, everything...)
	x.resource("reader", `
context: [{name: widgets, resource: {apiVersion: `+group+`/v1, kind: Widget}}]
triggers: [{name: widgets, watchContextResource: {name: widgets}}]`,
		`cm('out', { [w.metadata.name]: '' + (w.size / 2) for w in esp.context().widgets })`)
	x.resource("writer", "", `{ apiVersion: '`+group+`/v1', kind: 'Widget', metadata: { name: 'w' }, size: -3 }`)
	x.awaitState("reader", v1alpha1.StateDependencyConfigurationError, "install its CustomResourceDefinition")
	x.awaitState("writer", v1alpha1.StateApplyError, "install its CustomResourceDefinition")

	definition := x.sb.Apply(t, widgets(group)).Objects[0]
	x.awaitReady("reader", "writer")
	x.awaitData("out", data{"w": "-1.5"})
	x.delete(definition)
	x.awaitState("reader", v1alpha1.StateDependencyConfigurationError)
}

func TestRefusedWriteBacksOffAndRecoversWithItsPermission(t *testing.T) {
	x := newTenant(t)
	mark := harness.Now()
	x.resource("denied", "", `{ apiVersion: 'v1', kind: 'Secret', metadata: { name: 'out' } }`)
	x.awaitState("denied", v1alpha1.StateApplyError, "forbidden")
	var attempts harness.Requests
	harness.Eventually(t, "nine attempts", func() error {
		attempts = x.requests(mark).Writes()
		return same(true, len(attempts) >= 9)
	})
	// Without a back-off they would take 40 ms. RBAC changes by other tests cause some early retries.
	if took := attempts[8].Time.Sub(attempts[0].Time); took < 200*time.Millisecond {
		t.Errorf("nine attempts took only %s", took)
	}
	expect(t, "events", 1, len(x.sb.Events(t, x.ns, "denied")))
	x.grant("default", "secrets", "create", "patch")
	x.awaitReady("denied")
}
