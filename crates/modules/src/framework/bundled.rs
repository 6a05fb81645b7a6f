//! Downloads that the controller answers from its bundle.

use std::io::{self, Seek};

use crate::http::{Client, Response, Url};
use crate::protocol::Offer;
use crate::{BUNDLED, Failure, Node, Result, work_folder};

/// The job's offer of what this URL names, and its index.
pub fn offer_of<'a>(node: &'a Node, url: &str) -> Option<(usize, &'a Offer)> {
    let urls = node.job().args.get(BUNDLED)?.as_list()?;
    let index = urls.iter().position(|known| known.as_str() == Some(url.trim()))?;
    Some((index, node.job().offers.get(index)?))
}

/// The answer that a server would give, if the bundle stands in for it.
pub fn from_bundle(node: &Node, method: &str, url: &str) -> Result<Option<Response>> {
    let Some((index, offer)) = offer_of(node, url) else { return Ok(None) };
    if node.job().background {
        return Err(Failure::new("a task with `poll: 0` cannot take a file from the bundle"));
    }
    let receive = || -> io::Result<_> {
        let mut file = tempfile::tempfile_in(work_folder(node)?)?;
        if method != "HEAD" {
            node.channel().receive(index, &mut file)?;
        }
        file.rewind().map(|()| file)
    };
    let body = receive().map_err(|error| Failure::because("cannot receive the file", error))?;
    Ok(Some(Response {
        status: Some(200),
        reason: "OK".into(),
        url: Url::parse(url)?,
        headers: vec![("content-length".into(), offer.size.to_string())],
        cookies: Vec::new(),
        body: Box::new(body),
    }))
}

/// The body of a successful `GET`, from the bundle if there is one.
pub fn download(client: &Client, node: &Node, url: &str) -> Result<Response> {
    match from_bundle(node, "GET", url)? {
        Some(response) => Ok(response),
        None => client.get(url, &node.job().environment),
    }
}
