//! The pages in real Chromium. Set `WINDLASS_PAGES` to a folder to keep them there, and look at them.

use serde_json::json;
use windlass_driver::status::{ResourceStatus, Status};
use windlass_engine::Condition;
use windlass_testkit::Browser;

use super::{plan_page, status_page};
use crate::view::Text;
use crate::view::plan::samples::{everywhere, fleet, fleet_status, resource, small};

const HOSTILE: &str =
    "\"'></title></script></style><img id=planted src=x onerror=alert(1)><script>alert(1)</script>&lt;";

/// Shows a page, which must ask for nothing and keep to its policy.
fn show(browser: &mut Browser, name: &str, page: &Text) {
    if let Some(folder) = std::env::var_os("WINDLASS_PAGES") {
        std::fs::write(std::path::Path::new(&folder).join(format!("{name}.html")), page.to_string()).unwrap();
    }
    browser.show(&page.to_string());
    assert_eq!(browser.complaints(), [""; 0]);
    assert_eq!(browser.requests().len(), 1);
}

/// The texts of the elements that can be seen.
fn seen(browser: &mut Browser, selector: &str) -> Vec<String> {
    let visible = format!("[...document.querySelectorAll('{selector}')].filter((it) => it.checkVisibility())");
    serde_json::from_value(browser.eval(&format!("{visible}.map((it) => it.textContent.trim())"))).unwrap()
}

#[test]
#[ignore = "needs Chromium"]
fn users_text_stays_text_and_the_policy_runs_no_other_script() {
    let (report, text) = (everywhere(HOSTILE), || Some(HOSTILE.to_owned()));
    let sick = |site: &str| ResourceStatus {
        health: Condition::Unhealthy,
        detail: text(),
        version: text(),
        operation: text(),
        drift: text(),
        pending: text(),
        added: vec![report.drift[0].field.clone()],
        ..resource(HOSTILE, None, Some(site))
    };
    let (resources, problems) = (vec![sick(HOSTILE), sick("other")], report.problems.clone());
    let status = Status { stack: text(), target: text(), resources, problems, ..Status::default() };
    let mut browser = Browser::start();
    for page in [plan_page(&report, false), plan_page(&report, true), status_page(&status)] {
        show(&mut browser, "hostile", &page);
        assert_eq!(browser.eval("document.querySelectorAll('img, #planted, [onerror], script, style').length"), 2);
        assert!(seen(&mut browser, "h1")[0].starts_with(HOSTILE));
        browser.eval("document.querySelector('.tile').click()");
        assert!(seen(&mut browser, "#only")[0].contains(HOSTILE));
        assert_eq!(browser.complaints(), [""; 0]);
    }
    browser.eval("document.body.append(Object.assign(document.createElement('script'), {text: 'window.ran = true'}))");
    assert_eq!(browser.eval("window.ran"), json!(null));
}

#[test]
#[ignore = "needs Chromium"]
fn the_keyboard_searches_folds_and_picks_one_of_200_sites() {
    let mut browser = Browser::start();
    show(&mut browser, "fleet", &plan_page(&fleet(200), false));
    assert_eq!((seen(&mut browser, ".tile").len(), seen(&mut browser, ".change").len()), (200, 7));

    browser.press("/");
    browser.type_text("PROXY_read");
    assert_eq!(seen(&mut browser, ".change .title code"), ["ConfigMap/edge/proxy"]);
    assert_eq!(seen(&mut browser, ".hit"), ["proxy_read_timeout 30s;", "proxy_read_timeout 90s;"]);
    browser.press("Escape");

    let focused = |browser: &mut Browser, selector: &str| {
        browser.eval(&format!("document.activeElement.matches('{selector}')")) == true
    };
    assert!((0..12).any(|_| {
        browser.press("Tab");
        focused(&mut browser, ".tile")
    }));
    ["ArrowDown", "ArrowUp", "ArrowRight", "ArrowRight", "ArrowRight", "Enter"]
        .iter()
        .for_each(|key| browser.press(key));
    assert_eq!(seen(&mut browser, ".where"), ["on shop-004"]);
    assert_eq!(seen(&mut browser, ".effect").len(), 4);

    browser.press("Tab");
    assert!(focused(&mut browser, "[open] > summary"));
    browser.press("Enter");
    assert!(focused(&mut browser, ":not([open]) > summary"));
    assert_eq!(browser.complaints(), [""; 0]);

    show(&mut browser, "status", &status_page(&fleet_status(200)));
    assert_eq!(seen(&mut browser, ".tile.bad").len(), 4);
    assert!(seen(&mut browser, ".resource")[0].contains("CrashLoopBackOff"));
}

#[test]
#[ignore = "needs Chromium"]
fn a_page_reads_with_no_script_in_the_dark_and_on_a_phone() {
    let mut browser = Browser::start();
    browser.scripts(false);
    show(&mut browser, "small", &plan_page(&small(), false));
    assert_eq!(seen(&mut browser, "input, button"), [""; 0]);
    assert_eq!(seen(&mut browser, "ins"), ["till-6.2.0", "registry.example/till:6.2.0", "512Mi"]);

    let background = "getComputedStyle(document.body).backgroundColor";
    let light = browser.eval(background);
    browser.dark(true);
    assert_ne!(browser.eval(background), light);
    browser.resize(375, 700);
    assert_eq!(browser.eval("document.documentElement.scrollWidth <= innerWidth"), true);
}
