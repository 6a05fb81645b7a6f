use crate::action::{Call, Result};
use crate::module::network::uri::Uri;
use crate::value::Map;

pub async fn run(call: &Call<'_>) -> Result<Map> {
    if call.check_mode {
        let reason = "This action (uri) does not support check mode.";
        return Ok(Map::new().with("changed", false).with("skipped", true).with("msg", reason));
    }
    let names = call.parameters::<Uri>()?.files_to_send()?;
    let payloads = names
        .iter()
        .map(|name| super::payload(call, &call.renderer.find_file("files", name)?, false));
    call.run_with("uri", call.args.clone(), payloads.collect::<Result<_>>()?).await
}
