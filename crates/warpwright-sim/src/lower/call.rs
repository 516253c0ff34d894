//! Calls. Most are inlined, with their parameters in registers; the rest become routines.

use super::function::Instance;
use super::{Lowered, Lowering, Reject, UNSUPPORTED};
use crate::Error;
use crate::alu::integer;
use crate::ir::{Builtin, End, Op, Virtual};
use crate::ptx::{Function, Operand, Space, Symbol, Type};

const MAX_INLINE_DEPTH: usize = 48;
/// Past this many instructions, calls are no longer inlined.
const MAX_INLINED: usize = 600_000;

/// A `.param` variable of a call, as registers.
#[derive(Clone)]
pub struct Argument {
    first: Virtual,
    /// The words that the text so far has stored to. The others are padding, and read as zero.
    written: Vec<bool>,
}

impl<'a> Lowering<'a> {
    fn argument(&mut self, variable: usize) -> &mut Argument {
        if !self.instance.arguments.contains_key(&variable) {
            let words = self.module.syntax.variables[variable].bytes.div_ceil(4);
            let argument = Argument { first: self.fresh(words as u32), written: vec![false; words as usize] };
            self.instance.arguments.insert(variable, argument);
        }
        self.instance.arguments.get_mut(&variable).expect("it was just added")
    }

    pub fn argument_word(&mut self, variable: usize, word: usize) -> Lowered<Virtual> {
        let argument = self.argument(variable);
        match argument.written.get(word) {
            Some(true) => Ok(argument.first + word as u32),
            Some(false) => Ok(self.word(0)),
            None => Err(Reject::Malformed("the access is outside the parameter")),
        }
    }

    pub fn set_argument_word(&mut self, variable: usize, word: usize, value: Virtual) -> Lowered {
        self.argument_word(variable, word)?;
        let argument = self.argument(variable);
        argument.written[word] = true;
        let register = argument.first + word as u32;
        self.copy(register, value);
        Ok(())
    }

    /// Every word of these parameters, as a variable and an index.
    fn words_of(&self, variables: &[usize]) -> Vec<(usize, usize)> {
        let words = |&variable: &usize| {
            (0..self.module.syntax.variables[variable].bytes.div_ceil(4) as usize)
                .map(move |word| (variable, word))
        };
        variables.iter().flat_map(words).collect()
    }

    fn read_arguments(&mut self, variables: &[usize]) -> Vec<Virtual> {
        let words = self.words_of(variables).into_iter();
        words.filter_map(|(variable, word)| self.argument_word(variable, word).ok()).collect()
    }

    fn write_arguments(&mut self, variables: &[usize], mut value: impl FnMut(&mut Self, usize) -> Virtual) {
        for (index, (variable, word)) in self.words_of(variables).into_iter().enumerate() {
            let value = value(self, index);
            self.set_argument_word(variable, word, value).ok();
        }
    }

    fn put_arguments(&mut self, variables: &[usize]) {
        for (index, word) in (0..).zip(self.read_arguments(variables)) {
            self.emit(Op::PutArgument(index), &[], &[word]);
        }
    }

    fn get_arguments(&mut self, variables: &[usize]) {
        self.write_arguments(variables, |this, index| this.produce(Op::GetArgument(index as u32), 1, &[])[0]);
    }

    /// Lowers the kernel or a routine, with all that is inlined into it.
    pub fn outermost(&mut self, index: usize) -> Result<(), Error> {
        let function = &self.module.syntax.functions[index];
        self.instance = Instance { function: index, after: self.new_block(), ..Instance::default() };
        if function.entry {
            return self.inline();
        }
        let [low, high, ..] = self.produce(Op::StackFrame(0), 2, &[]);
        self.unit.frame = Some([low, high]);
        self.get_arguments(&function.parameters);
        self.inline()?;
        self.put_arguments(&function.results);
        self.end_block(End::Return, None, 0);
        self.unit.blocks[0].body[0].op = Op::StackFrame(self.unit.frame_bytes.next_multiple_of(16));
        Ok(())
    }

    fn parameter_list(&self, operand: Option<&Operand>) -> Lowered<Vec<usize>> {
        let Some(Operand::List(list)) = operand else { return Ok(Vec::new()) };
        let variable = |operand: &Operand| match *operand {
            Operand::Symbol(Symbol::Variable(index), 0) if self.is_argument(index) => Ok(index),
            _ => Err(UNSUPPORTED),
        };
        list.iter().map(variable).collect()
    }

    pub fn is_argument(&self, variable: usize) -> bool {
        self.module.syntax.variables[variable].space == Space::Parameter
            && !self.kernel_parameters.contains_key(&variable)
    }

    fn fits(&self, function: &Function, results: &[usize], arguments: &[usize]) -> bool {
        let sizes = |list: &[usize]| -> Vec<u64> {
            list.iter().map(|&variable| self.module.syntax.variables[variable].bytes.div_ceil(4)).collect()
        };
        !function.entry
            && sizes(&function.parameters) == sizes(arguments)
            && sizes(&function.results) == sizes(results)
    }

    pub fn call(&mut self) -> Lowered {
        self.flag("uni");
        if !self.modifiers.is_empty() {
            return Err(UNSUPPORTED);
        }
        let at = usize::from(matches!(self.operand(0)?, Operand::List(_)));
        let results = self.parameter_list(self.operands[..at].first())?;
        let arguments = self.parameter_list(self.operands.get(at + 1))?;
        match *self.operand(at)? {
            Operand::Symbol(Symbol::Function(index), 0) => self.call_direct(index, &results, &arguments)?,
            _ => self.call_indirect(at, &results, &arguments)?,
        }
        self.ignore()
    }

    fn call_direct(&mut self, index: usize, results: &[usize], arguments: &[usize]) -> Lowered {
        let function = &self.module.syntax.functions[index];
        if !function.defined {
            return self.call_builtin(&function.name, results, arguments);
        }
        // Numba calls a C function that returns nothing as if it had a result. That stays undefined.
        let results = if function.results.is_empty() { &[] } else { results };
        if !self.fits(function, results, arguments) {
            return Err(Reject::Malformed("the arguments do not match the function"));
        }
        let chain = &self.unit.chain;
        if chain.contains(&index) || chain.len() > MAX_INLINE_DEPTH || self.program.sites.len() > MAX_INLINED
        {
            self.put_arguments(arguments);
            self.call_routine(index);
            self.get_arguments(results);
            return Ok(());
        }
        let outer = arguments.iter().chain(results);
        let inner = function.parameters.iter().chain(&function.results);
        let callee = Instance {
            function: index,
            arguments: inner
                .zip(outer)
                .map(|(&inner, &outer)| (inner, self.argument(outer).clone()))
                .collect(),
            after: self.new_block(),
            caller: Some(self.program.sites[self.site as usize].place),
            storage_end: self.instance.storage_end,
            ..Instance::default()
        };
        let (caller, site) = (std::mem::replace(&mut self.instance, callee), self.site);
        self.inline().map_err(Reject::Failed)?;
        let callee = std::mem::replace(&mut self.instance, caller);
        self.site = site;
        for (inner, &outer) in function.results.iter().zip(results) {
            self.instance.arguments.insert(outer, callee.arguments[inner].clone());
        }
        Ok(())
    }

    fn call_routine(&mut self, function: usize) {
        let routine = self.routines.iter().position(|&known| known == function).unwrap_or_else(|| {
            self.routines.push(function);
            self.routines.len() - 1
        });
        self.emit(Op::Call(routine as u32), &[], &[]);
    }

    /// Tries each function of the right shape whose address the module takes; any other pointer traps.
    fn call_indirect(&mut self, at: usize, results: &[usize], arguments: &[usize]) -> Lowered {
        let (pointer, keep, after) = (self.source(at, Type::U64)?, self.truth(false), self.new_block());
        self.put_arguments(arguments);
        for (index, function) in self.module.syntax.functions.iter().enumerate() {
            if function.address_taken && function.defined && self.fits(function, results, arguments) {
                let address = self.number(self.module.function_address(index));
                let [chosen, _] = self.apply(integer::equal_64(), 2, &[pointer, address], &[keep]);
                let (inside, next) = (self.new_block(), self.new_block());
                self.end_block(End::Branch([inside, next]), Some(chosen), inside);
                self.call_routine(index);
                self.end_block(End::Jump(after), None, next);
            }
        }
        self.trap();
        self.end_block(End::Jump(after), None, after);
        self.get_arguments(results);
        Ok(())
    }

    fn call_builtin(&mut self, name: &str, results: &[usize], arguments: &[usize]) -> Lowered {
        let mut inputs = self.read_arguments(arguments);
        let builtin = match (name, inputs.len(), self.words_of(results).len()) {
            ("vprintf", 4, 0 | 1) => Builtin::Print,
            ("__assertfail", 9, 0) => Builtin::AssertFail,
            ("malloc", 2, 2) => Builtin::Malloc,
            ("free", 2, 0) => Builtin::Free,
            _ => return Err(Reject::Unsupported(Some(name.into()))),
        };
        inputs.truncate(4);
        let outputs = self.produce(Op::Builtin(builtin), 2, &inputs);
        self.write_arguments(results, |_, index| outputs[index]);
        if builtin == Builtin::AssertFail {
            let next = self.new_block();
            self.end_block(End::Exit, None, next);
        }
        Ok(())
    }
}
