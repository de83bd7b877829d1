//! Lists, page by page.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use windlass_transport::{Pagination, Request, header};

use crate::{ApiResource, Client, Error};

const METADATA_ONLY: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
const FULL_PAGE: u32 = 500;
/// Each page costs a round trip, and metadata is small.
const METADATA_PAGE: u32 = 2500;
const MAX_RESTARTS: u32 = 3;

/// Which objects of a kind to list or watch.
#[derive(Debug, Clone, Default)]
pub struct ListOptions {
    /// One namespace, or all.
    pub namespace: Option<String>,
    /// A label selector.
    pub labels: Option<String>,
    /// A field selector.
    pub fields: Option<String>,
    /// Ask for only each object's `metadata`.
    pub metadata_only: bool,
    /// Objects per request, if not the default.
    pub page_size: Option<u32>,
}

impl ListOptions {
    pub(crate) fn request(&self, resource: &ApiResource) -> Result<Request, Error> {
        Ok(Request::get(resource.path(self.namespace.as_deref())?)
            .queries(self.labels.as_ref().map(|labels| ("labelSelector", labels)))
            .queries(self.fields.as_ref().map(|fields| ("fieldSelector", fields))))
    }
}

/// A whole list. The server leaves `apiVersion` and `kind` out of the items of built-in kinds.
#[derive(Debug, Clone)]
pub struct List<T> {
    /// The objects.
    pub items: Vec<T>,
    /// The moment that the list shows.
    pub resource_version: String,
}

/// One page of a list.
#[derive(Debug, Clone)]
pub struct Page<T> {
    /// The objects.
    pub items: Vec<T>,
    /// The moment that the list shows.
    pub resource_version: String,
    /// The list expired and this is its first page again: forget the earlier ones.
    pub restarted: bool,
}

/// A list being read.
#[derive(Debug)]
pub struct Pages<'a> {
    client: &'a Client,
    request: Request,
    position: Position,
    restarts: u32,
    pagination: Pagination,
}

#[derive(Debug)]
enum Position {
    Start,
    At(String),
    End,
}

#[derive(Deserialize)]
struct Reply<T> {
    // Required, so that some other JSON is never read as an empty list.
    metadata: Metadata,
    items: Option<Vec<T>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    resource_version: String,
    r#continue: String,
}

impl Client {
    /// Lists objects. Each page is parsed straight into `T`, so what `T` leaves out costs no memory.
    pub async fn list<T: DeserializeOwned>(
        &self,
        resource: &ApiResource,
        options: &ListOptions,
    ) -> Result<List<T>, Error> {
        let mut list = List { items: Vec::new(), resource_version: String::new() };
        let mut pages = self.pages(resource, options)?;
        while let Some(page) = pages.next().await? {
            if page.restarted {
                list.items.clear();
            }
            list.items.extend(page.items);
            list.resource_version = page.resource_version;
        }
        Ok(list)
    }

    /// Lists objects one page at a time, for a caller that keeps only some.
    pub fn pages(&self, resource: &ApiResource, options: &ListOptions) -> Result<Pages<'_>, Error> {
        let size = options.page_size.unwrap_or(if options.metadata_only { METADATA_PAGE } else { FULL_PAGE });
        let mut request = options.request(resource)?.query("limit", size.to_string());
        if options.metadata_only {
            request = request.header(header::ACCEPT, METADATA_ONLY);
        }
        Ok(Pages { client: self, request, position: Position::Start, restarts: 0, pagination: Pagination::default() })
    }
}

impl Pages<'_> {
    /// The next page, or `None` after the last.
    pub async fn next<T: DeserializeOwned>(&mut self) -> Result<Option<Page<T>>, Error> {
        let mut restarted = false;
        loop {
            let request = match &self.position {
                Position::Start => self.request.clone(),
                Position::At(token) => self.request.clone().query("continue", token),
                Position::End => return Ok(None),
            };
            match self.client.fetch::<Reply<T>>(request).await {
                Ok(Reply { metadata: Metadata { resource_version, r#continue: token }, items }) => {
                    self.pagination.follow(self.client.server(), &token)?;
                    self.position = if token.is_empty() { Position::End } else { Position::At(token) };
                    return Ok(Some(Page { items: items.unwrap_or_default(), resource_version, restarted }));
                }
                Err(error) if error.code() == Some(410) && self.restarts < MAX_RESTARTS => {
                    self.restarts += 1;
                    self.position = Position::Start;
                    self.pagination = Pagination::default();
                    restarted = true;
                }
                Err(error) => return Err(error),
            }
        }
    }
}
