package managedresource

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/daytwo-dev/daytwo/internal/kube"
)

// MaxSelected is how much JSON one selector may match.
const MaxSelected = 256 << 20

// ErrSelectionTooLarge says that a selector matches more than MaxSelected.
var ErrSelectionTooLarge = fmt.Errorf(
	"the selected objects are over the limit of %d MiB; narrow the selector by namespace, name or label",
	MaxSelected>>20)

// Reader lists and watches objects and leaves them as JSON, which is several
// times smaller than decoded objects and is what the Jsonnet subprocess needs.
type Reader struct {
	client rest.Interface
	limit  int
}

// NewReader reads with the given credentials.
func NewReader(config *rest.Config) (*Reader, error) {
	config = dynamic.ConfigFor(config)
	config.AcceptContentTypes = "application/json"
	c, err := rest.UnversionedRESTClientFor(config)
	return &Reader{client: c, limit: MaxSelected}, err
}

func (r *Reader) request(q Query, options metav1.ListOptions) *rest.Request {
	prefix := []string{"/apis", q.Kind.Group, q.Kind.Version}
	if q.Kind.Group == "" {
		prefix = []string{"/api", q.Kind.Version}
	}
	if options.LabelSelector = q.Labels; q.Name != "" {
		options.FieldSelector = fields.OneTermEqualSelector("metadata.name", q.Name).String()
	}
	return r.client.Get().AbsPath(prefix...).Namespace(q.Namespace).Resource(q.Resource).
		SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion)
}

// List returns the matching objects in the order of Item.Key, and the version to watch from.
func (r *Reader) List(ctx context.Context, q Query) (items []*Item, resourceVersion string, err error) {
	size := 0
	add := func(object rawFields) error {
		item, err := newItem(object, q)
		if err != nil {
			return err
		}
		items = append(items, item)
		if size += item.Size(); size > r.limit {
			return ErrSelectionTooLarge
		}
		return nil
	}
	resourceVersion, err = kube.EachPage(ctx, func(next metav1.ListOptions) (metav1.ListMeta, error) {
		body, err := r.request(q, next).Stream(ctx)
		if err != nil {
			return metav1.ListMeta{}, err
		}
		page, err := decodePage(json.NewDecoder(body), add)
		return page, errors.Join(err, body.Close())
	})
	if err != nil {
		return nil, "", err
	}
	sortItems(items)
	return items, resourceVersion, nil
}

// decodePage streams a list, so that the size limit applies before the memory is allocated.
func decodePage(decoder *json.Decoder, add func(rawFields) error) (page metav1.ListMeta, err error) {
	_, err = decoder.Token()
	for err == nil && decoder.More() {
		var key json.Token
		switch key, err = decoder.Token(); {
		case err != nil:
		case key == "metadata":
			err = decoder.Decode(&page)
		case key == "items":
			err = decodeItems(decoder, add)
		default:
			err = decoder.Decode(new(json.RawMessage))
		}
	}
	if err == nil {
		_, err = decoder.Token() // a reply that was cut short must not pass for a short list
	}
	return page, err
}

func decodeItems(decoder *json.Decoder, add func(rawFields) error) error {
	if opening, err := decoder.Token(); err != nil || opening == nil {
		return err
	}
	for decoder.More() {
		var object rawFields
		if err := decoder.Decode(&object); err != nil {
			return err
		}
		if err := add(object); err != nil {
			return err
		}
	}
	_, err := decoder.Token()
	return err
}

// Watch opens a watch.
func (r *Reader) Watch(ctx context.Context, q Query, options metav1.ListOptions) (kube.Stream[*Item], error) {
	options.Watch = true
	body, err := r.request(q, options).Stream(ctx)
	if err != nil {
		return nil, err
	}
	return &stream{query: q, body: body, decoder: json.NewDecoder(body)}, nil
}

type stream struct {
	query   Query
	body    io.Closer
	decoder *json.Decoder
}

// Next implements kube.Stream.
func (s *stream) Next() (watch.EventType, *Item, error) {
	var event struct {
		Type   watch.EventType `json:"type"`
		Object rawFields       `json:"object"`
	}
	if err := s.decoder.Decode(&event); err != nil {
		return "", nil, err
	}
	if event.Type == watch.Error {
		refusal := &apierrors.StatusError{}
		text, err := json.Marshal(event.Object)
		if err == nil {
			err = json.Unmarshal(text, &refusal.ErrStatus)
		}
		if err != nil {
			return "", nil, err
		}
		return "", nil, refusal
	}
	item, err := newItem(event.Object, s.query)
	return event.Type, item, err
}

// Stop implements kube.Stream.
func (s *stream) Stop() { _ = s.body.Close() }
