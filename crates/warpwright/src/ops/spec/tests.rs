use super::*;
use crate::testing::*;
use crate::{Device, Format, Image, Shape};

fn options(name: &str, settings: &[(&str, &str)]) -> Options {
    let mut options = Options::new(declaration(name).unwrap());
    for (name, text) in settings {
        options.set_text(name, text).unwrap();
    }
    options
}

#[test]
fn names_are_distinct_and_defaults_are_in_range() {
    for declared in declarations() {
        assert!(std::ptr::eq(declaration(declared.name).unwrap(), declared), "{}", declared.name);
        for parameter in declared.parameters {
            assert!(std::ptr::eq(declared.parameter(parameter.name).unwrap(), parameter));
            if let Absent::Default(text) = parameter.absent {
                Options::new(declared).set_text(parameter.name, text).unwrap();
            }
        }
    }
}

#[test]
fn flags_are_spelled_with_hyphens() {
    let operations = commands().flat_map(|command| command.operations);
    for parameter in operations.flat_map(|operation| operation.parameters) {
        assert!(!parameter.flag.contains('_'), "give {} a flag", parameter.name);
    }
}

#[test]
fn unknown_names_and_values_out_of_range_are_refused() {
    assert_eq!(refused_argument(declaration("blurr").map(drop)), "operation");
    let mut pool = options("pool", &[]);
    assert_eq!(refused_argument(pool.build().map(drop)), "window");
    assert_eq!(refused_argument(pool.set_text("sigma", "1")), "option");
    assert_eq!(refused_argument(pool.set_text("window", "3x0")), "window");
    assert_eq!(refused_argument(pool.set_numbers("window", &[2.5])), "window");
    assert_eq!(refused_argument(pool.set_numbers("ceil", &[2.0])), "ceil");
    assert_eq!(refused_argument(pool.set("op", Value::Whole(1))), "op");
}

#[test]
fn values_are_read_as_they_are_typed() {
    let sizes = Kind::Sizes(0, 9);
    assert_eq!(
        ["3", "3x5", "1x3x5"].map(|text| sizes.parse(text)),
        [vec![3.0], vec![3.0, 5.0], vec![1.0, 3.0, 5.0]].map(|sides| Ok(Value::Sides(sides)))
    );
    assert_eq!(parse_numbers("-1, 2e1,1/4"), Ok(vec![-1.0, 20.0, 0.25]));
    for text in ["", "-1", "0x", "nan", "1,,2", "1/0", "5 parsecs", "1e999", "1x1x1x1"] {
        assert!(sizes.parse(text).is_err(), "{text}");
        assert_eq!(parse_numbers(text).is_ok(), text == "-1", "{text}");
    }
}

/// A crop with the declared surroundings gives the bits of the whole image, and one with a pixel fewer does not.
#[test]
fn a_footprint_is_what_a_pixel_depends_on() {
    let image = Random::new(3).image(Format::new(Shape::new(41, 41, 3), DType::F32));
    let centre = |result: &Image| {
        let (row, column) = (result.shape().height / 2, result.shape().width / 2);
        result.crop(row..row + 1, column..column + 1).unwrap().to_vec::<f32>().unwrap()
    };
    for options in [
        options("blur", &[("sigma", "3x1"), ("radius", "4")]),
        options("box", &[("size", "4x7")]),
        options("sobel", &[("axis", "y"), ("border", "wrap")]),
        options("convolve", &[("rows", "1,2,3,4,5,6")]),
        options("color", &[("source", "rgb"), ("target", "lab")]),
    ] {
        let built = options.build().unwrap();
        let Reach::Around { pixels: [_, rows, columns], .. } = built.footprint.reach else { unreachable!() };
        let within = |rows: usize, columns: usize| {
            let crop = image.crop(20 - rows..21 + rows, 20 - columns..21 + columns).unwrap();
            centre(&Device::cpu().apply(&**built.operation().unwrap(), &crop).unwrap())
        };
        assert_eq!(within(rows, columns), within(20, 20));
        assert!(rows == 0 || within(rows - 1, columns) != within(20, 20));
        assert!(columns == 0 || within(rows, columns - 1) != within(20, 20));
    }
}
